package docker

import (
	"context"
	"errors"

	"github.com/docker/docker/api/types/container"
)

// gpuRequests asks for GPUs as `docker run --gpus N` does.
func gpuRequests(count int) []container.DeviceRequest {
	if count == 0 {
		return nil
	}
	return []container.DeviceRequest{{Count: count, Capabilities: [][]string{{"gpu"}}}}
}

// checkGPUs refuses Podman, which ignores such a request and starts the container without a GPU.
func (p *Provisioner) checkGPUs(ctx context.Context) error {
	if p.template.GPUs == 0 {
		return nil
	}
	podman, err := p.isPodman(ctx)
	if podman {
		return errors.New("gpus needs Docker, and this engine is Podman")
	}
	return err
}
