package status

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/inventory"
)

const (
	onlyMetadata  = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	parallelLists = 8
)

// Twins maps a node to another that offers the same, and whose ResourceSlices stand for its own.
type Twins map[string]string

// listOffers reads the ResourceSlices of one node of each kind. They take tens of kilobytes
// for each GPU, and most nodes are alike.
func (q Query) listOffers(ctx context.Context, client kubernetes.Interface, nodes []*corev1.Node) ([]*resourceapi.ResourceSlice, Twins, error) {
	selectors, twins := []fields.Selector{inventory.Selector}, Twins{}
	if len(nodes) > 0 {
		data, err := client.ResourceV1().RESTClient().Get().Resource("resourceslices").
			Param("fieldSelector", inventory.Selector.String()).SetHeader("Accept", onlyMetadata).DoRaw(ctx)
		if err != nil {
			return nil, nil, err
		}
		var published metav1.PartialObjectMetadataList
		if err := json.Unmarshal(data, &published); err != nil {
			return nil, nil, err
		}
		selectors, twins = q.sample(nodes, published.Items)
	}

	lists := make([][]*resourceapi.ResourceSlice, len(selectors))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLists)
	for i, selector := range selectors {
		group.Go(func() error {
			list, err := client.ResourceV1().ResourceSlices().List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
			if err == nil {
				lists[i] = Pointers(list.Items)
			}
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(lists...), twins, err
}

// sample says which ResourceSlices to list. Nodes are twins if they have as many, and their
// plugins report the same.
func (q Query) sample(nodes []*corev1.Node, published []metav1.PartialObjectMetadata) (selectors []fields.Selector, twins Twins) {
	counts := map[string]int{}
	for _, slice := range published {
		owner := metav1.GetControllerOfNoCopy(&slice)
		if owner == nil || owner.Kind != "Node" {
			return []fields.Selector{inventory.Selector}, nil
		}
		if q.hasNode(owner.Name) {
			counts[owner.Name]++
		}
	}
	twins = Twins{}
	firstOfKind := map[string]string{}
	for _, node := range nodes {
		report, _ := api.ReportOf(node)
		if counts[node.Name] == 0 || len(report.GPUs) == 0 {
			continue
		}
		for i := range report.GPUs {
			report.GPUs[i].UUID = ""
		}
		if kind := fmt.Sprintf("%d %#v", counts[node.Name], report); firstOfKind[kind] == "" {
			firstOfKind[kind] = node.Name
		} else {
			twins[node.Name] = firstOfKind[kind]
			delete(counts, node.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		selectors = append(selectors, fields.AndSelectors(inventory.Selector, fields.OneTermEqualSelector(resourceapi.ResourceSliceSelectorNodeName, name)))
	}
	return selectors, twins
}
