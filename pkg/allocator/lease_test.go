package allocator

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/migslice/migslice/test/check"
)

func TestFence(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	l, err := newLease(&rest.Config{Host: server.URL}, "ns")
	check.NoError(t, err)
	passes := func(method string) bool {
		request, err := http.NewRequestWithContext(t.Context(), method, server.URL, nil)
		check.NoError(t, err)
		response, err := l.fence(http.DefaultTransport).RoundTrip(request)
		return err == nil && response.Body.Close() == nil
	}
	renew := func(holder string, ago time.Duration, err error) {
		_ = l.note(resourcelock.LeaderElectionRecord{HolderIdentity: holder, RenewTime: metav1.NewTime(time.Now().Add(-ago))}, err)
	}

	check.Equal(t, "read before the election", true, passes(http.MethodGet))
	check.Equal(t, "write before the election", false, passes(http.MethodPut))
	renew(l.Identity(), 0, nil)
	check.Equal(t, "write of the leader", true, passes(http.MethodPut))
	renew(l.Identity(), renewDeadline, nil)
	check.Equal(t, "write after a pause", false, passes(http.MethodPatch))
	renew(l.Identity(), 0, http.ErrHandlerTimeout)
	check.Equal(t, "write after a failed renewal", false, passes(http.MethodPost))
	renew(l.Identity(), 0, nil)
	renew("", 0, nil)
	check.Equal(t, "write after stepping down", false, passes(http.MethodPut))
}

func TestLateWriteOfAFormerLeaderIsTakenBack(t *testing.T) {
	r := startedRig(t, a100)
	r.add("placed", claim(whole, 1))
	waiter := r.add("waiter", claim(whole, 1))
	r.expect(outcomes{"placed": "node-0 0@0"})
	late := r.allocated(waiter, "gpu-0-7g40gb-0-7")
	r.expect(outcomes{"waiter": "taking back"})

	r.removeClaim(late)
	r.finishTakeBack(r.pods["waiter"])
	r.edit("placed", succeeded)
	r.expect(outcomes{"waiter": "node-0 0@0"})
}
