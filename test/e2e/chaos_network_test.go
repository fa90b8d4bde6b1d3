//go:build !installed

package e2e

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"
)

// faultyNetwork lies between our programs and the API server.
type faultyNetwork struct {
	current atomic.Pointer[disturbance]
}

type disturbance func(w http.ResponseWriter, r *http.Request, apiServer http.Handler)

func (n *faultyNetwork) intercept(apiServer http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if disturb := n.current.Load(); disturb != nil {
			(*disturb)(w, r, apiServer)
		} else {
			apiServer.ServeHTTP(w, r)
		}
	})
}

func outage(http.ResponseWriter, *http.Request, http.Handler) {
	panic(http.ErrAbortHandler)
}

func throttling(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
	if rand.IntN(2) == 0 {
		apiServer.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Retry-After", "1")
	w.WriteHeader(http.StatusTooManyRequests)
}

// lostReplies has every other write time out, and take effect before that or after.
func lostReplies(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
	if r.Method == http.MethodGet || rand.IntN(2) == 0 {
		apiServer.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	write := r.Clone(context.Background())
	write.Body = io.NopCloser(bytes.NewReader(body))
	if apply := func() { apiServer.ServeHTTP(httptest.NewRecorder(), write) }; rand.IntN(2) == 0 {
		apply()
	} else {
		time.AfterFunc(rand.N(time.Second), apply)
	}
	w.WriteHeader(http.StatusGatewayTimeout)
}
