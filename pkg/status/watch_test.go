package status

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/migslice/migslice/test/check"
)

var errForbidden = apierrors.NewForbidden(corev1.Resource("things"), "", errors.New("not yours"))

func TestReadDegradesOnlyOnForbidden(t *testing.T) {
	failing := func(err error) *fake.Clientset {
		client := fake.NewClientset()
		client.PrependReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return action.GetNamespace() == "", nil, err
		})
		return client
	}
	overview, err := Read(t.Context(), failing(errForbidden), "mine")
	check.NoError(t, err)
	check.Equal(t, "GPUs are left out", true, overview.GPUs == nil)
	overview, err = Query{Home: "home"}.Read(t.Context(), failing(errForbidden))
	check.NoError(t, err)
	check.Equal(t, "namespace", "home", overview.Namespace)
	_, err = Read(t.Context(), failing(errForbidden), "")
	check.Error(t, err, "not yours", "name a namespace with -n")
	_, err = Read(t.Context(), failing(errors.New("broken")), "mine")
	check.Error(t, err, "broken")
}

func TestWatchEnds(t *testing.T) {
	client := fake.NewClientset()
	ctx, cancel := context.WithCancel(t.Context())
	check.NoError(t, Query{}.Watch(ctx, client, func(Overview) error { cancel(); return nil }))

	check.Error(t, Query{}.Watch(t.Context(), client, func(Overview) error { return errors.New("broken pipe") }), "broken pipe")

	client = fake.NewClientset()
	client.PrependWatchReactor("*", func(clienttesting.Action) (bool, watch.Interface, error) { return true, nil, errForbidden })
	check.Error(t, Query{}.Watch(t.Context(), client, func(Overview) error { return nil }), "watch", "not yours")
}
