package dra

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/migslice/migslice/pkg/geometry"
)

// BenchmarkSlice prepares and unprepares the last slice of a full node.
func BenchmarkSlice(b *testing.B) {
	klog.SetLogger(klog.Logger{})
	defer klog.ClearLogger()
	for _, gpus := range []int{1, 8} {
		b.Run(fmt.Sprint("gpus=", gpus), func(b *testing.B) {
			r := newRig(b, fmt.Sprint("A100-40GB:", gpus))
			r.scan()
			for i := 1; i < 7*gpus; i++ {
				r.give(claimRef{UID: types.UID(fmt.Sprint("other-", i))}, geometry.Slice{GPU: i / 7, Profile: small.Profile, Start: i % 7, Size: 1})
			}
			for b.Loop() {
				r.give(first, small)
				r.take(first)
			}
		})
	}
}
