package status

import (
	"slices"
	"testing"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
	"github.com/migslice/migslice/test/check"
)

func TestTwinsAreDrawnAsIfListed(t *testing.T) {
	c, ready := &cluster{t: t}, api.GPUReport{State: api.GPUReady}
	withheld := api.GPUReport{State: api.GPUReady, Withheld: []api.Withheld{{Slice: geometry.Slice{Profile: "1g.5gb", Size: 1}}}}
	c.node("first", "A100-40GB:2", ready)
	c.node("twin", "A100-40GB:2", ready)
	c.node("other-model", "A30-24GB:2", ready)
	c.node("withholding", "A100-40GB:2", withheld)
	c.node("unreported", "A100-40GB:2")
	c.node("unpublished", "A100-40GB:2", ready)
	c.ResourceSlices = c.ResourceSlices[:len(c.ResourceSlices)-2]
	c.run("default", "p", "twin", "gpu-1-3g20gb-4-7")
	want := c.draw(Query{}, View{Full: true})

	var published []metav1.PartialObjectMetadata
	for _, slice := range c.ResourceSlices {
		owner := metav1.OwnerReference{Kind: "Node", Name: *slice.Spec.NodeName, Controller: new(true)}
		published = append(published, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{owner}}})
	}
	selectors, twins := Query{}.sample(c.Nodes, published)
	check.Equal(t, "twins", Twins{"twin": "first"}, twins)
	c.Twins, c.ResourceSlices = twins, slices.DeleteFunc(c.ResourceSlices, func(slice *resourceapi.ResourceSlice) bool {
		return !slices.ContainsFunc(selectors, func(selector fields.Selector) bool {
			return selector.Matches(fields.Set{"spec.driver": slice.Spec.Driver, "spec.nodeName": *slice.Spec.NodeName})
		})
	})
	check.Equal(t, "ResourceSlices that are read", 8, len(c.ResourceSlices))
	check.Equal(t, "drawing", want, c.draw(Query{}, View{Full: true}))

	_, twins = Query{}.sample(c.Nodes, append(published, metav1.PartialObjectMetadata{}))
	check.Equal(t, "twins while a ResourceSlice has no owner", nil, twins)
}
