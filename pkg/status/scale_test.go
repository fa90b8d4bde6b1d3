package status_test

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/migslice/migslice/pkg/screen"
	"github.com/migslice/migslice/pkg/status"
	"github.com/migslice/migslice/pkg/why"
	"github.com/migslice/migslice/test/check"
)

// atTwoSizes measures what a command does once the API server has answered.
func atTwoSizes(b *testing.B, command func(*testing.B, status.Snapshot, *screen.Page)) {
	b.Helper()
	for _, nodes := range []int{13, 130} {
		snapshot := status.Large(b, nodes, nodes*80)
		b.Run(fmt.Sprintf("gpus=%d/waiters=%d", nodes*8, len(snapshot.Pods)), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				command(b, snapshot, &screen.Page{Width: 80})
			}
		})
	}
}

func draw(view status.View) func(*testing.B, status.Snapshot, *screen.Page) {
	return func(b *testing.B, snapshot status.Snapshot, page *screen.Page) {
		b.Helper()
		overview, err := status.Query{}.Build(snapshot)
		check.NoError(b, err)
		overview.Draw(page, view)
	}
}

func BenchmarkStatus(b *testing.B)     { atTwoSizes(b, draw(status.View{})) }
func BenchmarkStatusFull(b *testing.B) { atTwoSizes(b, draw(status.View{Full: true})) }

// BenchmarkWhy is the dearest question: an administrator's, about a Job to which every
// waiter belongs.
func BenchmarkWhy(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, snapshot status.Snapshot, page *screen.Page) {
		b.Helper()
		facts := why.Facts{Job: &batchv1.Job{}, Pods: snapshot.Pods, Pod: snapshot.Pods[0]}
		snapshot.Pods = nil
		var err error
		facts.Cluster, err = status.Query{Namespace: "default", SkipWaiting: true}.Build(snapshot)
		check.NoError(b, err)
		why.Explain(facts).Draw(page)
	})
}
