package devcluster

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"k8s.io/client-go/rest"
)

// startProxy serves [Options.Intercept]. Callers keep their own tokens.
func (c *Cluster) startProxy(ctx context.Context) error {
	if c.options.Intercept == nil {
		return nil
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(c.address, proxyPort))
	if err != nil {
		return err
	}
	quiet := log.New(io.Discard, "", 0)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: net.JoinHostPort(c.address, apiServerPort)})
	proxy.Transport, proxy.ErrorLog = transport, quiet
	server := &http.Server{Handler: c.options.Intercept(proxy), ErrorLog: quiet, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	c.background.Go(func() { c.fail(server.ServeTLS(listener, c.tls.certFile(), c.tls.keyFile())) })
	return nil
}
