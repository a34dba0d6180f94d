// Package kube finds a Kubernetes cluster and makes clients for the few kinds of
// object that Sandgate uses. It builds on client-go's rest package, because even
// one generated client brings in every API group and doubles the binary.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"sync"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Config names a namespace of a cluster.
type Config struct {
	// Kubeconfig is a file's path. If it and Context are empty, the cluster is the one that this
	// process runs in. Otherwise, and outside a cluster, the choice is the one kubectl would make.
	Kubeconfig string
	// Context replaces the kubeconfig's current context.
	Context string
	// Namespace replaces that of the context, or of this process's own Pod.
	Namespace string
}

// A Client reaches one namespace. It is safe for concurrent use.
type Client struct {
	// REST holds the server's address and the credentials. It must not be changed.
	REST      *rest.Config
	Namespace string

	http *http.Client
}

// New reads the kubeconfig or the Pod's service account. It does not connect.
func New(config Config) (*Client, error) {
	server, chosen, err := find(config)
	if err != nil {
		return nil, err
	}
	return ForREST(server, chosen.Namespace)
}

// Resolve fills in the context and namespace that [New] would choose now, so that
// the result means the same after `kubectl config use-context`.
func Resolve(config Config) (Config, error) {
	_, chosen, err := find(config)
	return chosen, err
}

func find(config Config) (*rest.Config, Config, error) {
	if config.Kubeconfig == "" && config.Context == "" {
		if server, err := rest.InClusterConfig(); err == nil {
			config.Namespace = cmp.Or(config.Namespace, OwnNamespace(), "default")
			return server, config, nil
		}
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = config.Kubeconfig, nil
	file, err := rules.Load()
	if err != nil {
		return nil, config, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	chosen := clientcmd.NewNonInteractiveClientConfig(*file, config.Context, &clientcmd.ConfigOverrides{}, rules)
	server, err := chosen.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, config, errors.New("no Kubernetes cluster is chosen: set kubeconfig and context, or run `kubectl config use-context`")
	} else if err != nil {
		return nil, config, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	config.Context = cmp.Or(config.Context, file.CurrentContext)
	if context := file.Contexts[config.Context]; context != nil {
		config.Namespace = cmp.Or(config.Namespace, context.Namespace)
	}
	config.Namespace = cmp.Or(config.Namespace, "default")
	return server, config, nil
}

// ForREST returns a client for a server that is already chosen.
func ForREST(server *rest.Config, namespace string) (*Client, error) {
	server = rest.CopyConfig(server)
	server.UserAgent = "sandgate"
	server.QPS = -1 // The API server queues its clients fairly by itself.
	server.WarningHandler = rest.NoWarnings{}
	if server.ExecProvider != nil { // The terminal may belong to an agent.
		server.ExecProvider.StdinUnavailable = true
	}
	client, err := rest.HTTPClientFor(server)
	if err != nil {
		return nil, fmt.Errorf("cannot use the credentials for the cluster at %s: %w", server.Host, err)
	}
	if _, _, err := rest.DefaultServerUrlFor(server); err != nil {
		return nil, fmt.Errorf("the cluster's address: %w", err)
	}
	return &Client{REST: server, Namespace: namespace, http: client}, nil
}

// In returns a client for another namespace. With "", it reaches all of them,
// and the objects that have none.
func (c *Client) In(namespace string) *Client {
	other := *c
	other.Namespace = namespace
	return &other
}

// Group returns a client for the requests that a [Resource] does not make. It decodes
// the core and networking groups. Others can be sent and read as raw JSON.
func (c *Client) Group(version schema.GroupVersion) *rest.RESTClient {
	config := *c.REST
	config.GroupVersion, config.APIPath, config.NegotiatedSerializer = &version, "/apis", codecs()
	if version.Group == "" {
		config.APIPath = "/api"
	}
	client, _ := rest.RESTClientForConfigAndClient(&config, c.http) // Only a bad address fails, and ForREST checked it.
	return client
}

var codecs = sync.OnceValue(func() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	_ = corev1.AddToScheme(scheme) // Neither can fail on a new scheme.
	_ = networkingv1.AddToScheme(scheme)
	return serializer.NewCodecFactory(scheme).WithoutConversion()
})
