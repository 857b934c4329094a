package api

import (
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// vendorMetrics are those that dashboards for Hetzner's own controller read. hcloud-go would
// record them above our transport, where a refused call has no status and a retry is not seen.
type vendorMetrics struct {
	dialect  dialect
	requests *prometheus.CounterVec
	latency  *prometheus.HistogramVec
	inFlight prometheus.Gauge
}

func newVendorMetrics(registry prometheus.Registerer, dialect dialect) (vendorMetrics, error) {
	m := vendorMetrics{
		dialect: dialect,
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "hcloud_api_requests_total", Help: "Replies from the Hetzner Cloud API.",
		}, []string{"code", "method", "api_endpoint"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "hcloud_api_request_duration_seconds", Help: "How long the Hetzner Cloud API took to answer.",
		}, []string{"method"}),
		inFlight: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "hcloud_api_in_flight_requests", Help: "Calls to the Hetzner Cloud API that await their reply.",
		}),
	}
	return m, errors.Join(registry.Register(m.requests), registry.Register(m.latency), registry.Register(m.inFlight))
}

func (m vendorMetrics) instrument(network http.RoundTripper) http.RoundTripper {
	counted := promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
		response, err := network.RoundTrip(request)
		if err == nil {
			method, path, _ := strings.Cut(m.dialect.Operation(request), " ")
			endpoint := strings.ReplaceAll(path, "{id}", "-")
			m.requests.WithLabelValues(strconv.Itoa(response.StatusCode), strings.ToLower(method), endpoint).Inc()
		}
		return response, err
	})
	return promhttp.InstrumentRoundTripperInFlight(m.inFlight, promhttp.InstrumentRoundTripperDuration(m.latency, counted))
}
