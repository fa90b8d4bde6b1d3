package allocator

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/migslice/migslice/pkg/api"
)

var errLeaseExpired = errors.New("the leader's lease may have expired")

// lease is the election's lock, and knows until when it is surely ours. The elector
// does not: after a pause of the process it goes on leading for a whole renewDeadline.
type lease struct {
	resourcelock.Interface
	oursUntil atomic.Pointer[time.Time]
}

func newLease(config *rest.Config, namespace string) (*lease, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, api.AllocatorName,
		resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}, config, renewDeadline)
	return &lease{Interface: lock}, err
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.note(record, l.Interface.Create(ctx, record))
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.note(record, l.Interface.Update(ctx, record))
}

func (l *lease) note(record resourcelock.LeaderElectionRecord, err error) error {
	if record.HolderIdentity != l.Identity() {
		l.oursUntil.Store(nil)
	} else if err == nil {
		l.oursUntil.Store(new(record.RenewTime.Add(renewDeadline)))
	}
	return err
}

// fence lets writes through only while the lease is ours.
func (l *lease) fence(next http.RoundTripper) http.RoundTripper {
	return fencedTransport{l, next}
}

type fencedTransport struct {
	lease *lease
	next  http.RoundTripper
}

func (t fencedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if until := t.lease.oursUntil.Load(); request.Method != http.MethodGet && (until == nil || time.Now().After(*until)) {
		return nil, errLeaseExpired
	}
	return t.next.RoundTrip(request)
}
