package httpapi

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sandgate/sandgate/gateway"
)

func (d *door) serveMetrics(w http.ResponseWriter, r *http.Request) error {
	caller, err := d.authenticate(r, gateway.DoorHTTP)
	if err != nil {
		return err
	}
	metrics, err := caller.Metrics()
	if err != nil {
		return err
	}
	promhttp.HandlerFor(metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
	return nil
}
