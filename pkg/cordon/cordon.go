// Package cordon takes a single GPU out of service, and puts it back.
package cordon

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/migslice/migslice/pkg/api"
)

// noIndex is the index of a GPU that its node no longer has.
const noIndex = -1

// GPU is a GPU as its node described it when it was looked up.
type GPU struct {
	Node     string
	Index    int
	UUID     string
	Cordoned bool
}

func (g GPU) String() string {
	if g.Index == noIndex {
		return g.Node + " " + g.UUID
	}
	return fmt.Sprintf("%s GPU %d", g.Node, g.Index)
}

// Get looks up a node's GPU by its index or its UUID.
func Get(ctx context.Context, client kubernetes.Interface, nodeName, indexOrUUID string) (GPU, error) {
	node, err := client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
	if err != nil {
		return GPU{}, err
	}
	return find(node, indexOrUUID)
}

func find(node *corev1.Node, indexOrUUID string) (GPU, error) {
	report, err := api.ReportOf(node)
	if err != nil {
		return GPU{}, err
	}
	var indexes []string
	for _, gpu := range report.GPUs {
		index := strconv.Itoa(gpu.Index)
		switch {
		case index == indexOrUUID && gpu.UUID == "":
			return GPU{}, fmt.Errorf("%s GPU %s has no known UUID to cordon it by; it is %s, and gets no slices", node.Name, index, gpu.State)
		case index == indexOrUUID || gpu.UUID != "" && strings.EqualFold(gpu.UUID, indexOrUUID):
			return GPU{Node: node.Name, Index: gpu.Index, UUID: gpu.UUID, Cordoned: api.Cordoned(node, gpu.UUID)}, nil
		}
		indexes = append(indexes, index)
	}
	switch {
	case api.Cordoned(node, indexOrUUID):
		// The GPU has been replaced, and its cordon is left.
		return GPU{Node: node.Name, Index: noIndex, UUID: indexOrUUID, Cordoned: true}, nil
	case len(indexes) > 0:
		return GPU{}, fmt.Errorf("node %s has no GPU %q; give a UUID or one of the indexes %s", node.Name, indexOrUUID, strings.Join(indexes, ", "))
	case report.Problem != "":
		return GPU{}, fmt.Errorf("node %s reports no GPU: %s", node.Name, report.Problem)
	default:
		return GPU{}, fmt.Errorf("node %s reports no GPU; `kubectl migslice doctor` checks its plugin", node.Name)
	}
}

// annotationPatch is a merge patch, in which nil removes an annotation.
type annotationPatch struct {
	Metadata struct {
		Annotations map[string]*string `json:"annotations"`
	} `json:"metadata"`
}

// Set cordons or uncordons the GPU, and says what it did. The node's plugin acts on
// that a moment later.
func Set(ctx context.Context, client kubernetes.Interface, gpu GPU, cordoned bool) (string, error) {
	verb, value := "uncordon", (*string)(nil)
	if cordoned {
		verb, value = "cordon", new("true")
	}
	if gpu.Cordoned == cordoned {
		return fmt.Sprintf("%s already %sed", gpu, verb), nil
	}
	var patch annotationPatch
	patch.Metadata.Annotations = map[string]*string{api.CordonPrefix + gpu.UUID: value}
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = client.CoreV1().Nodes().Patch(ctx, gpu.Node, types.MergePatchType, data, metav1.PatchOptions{})
	}
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", verb, gpu, err)
	}
	return fmt.Sprintf("%s %sed", gpu, verb), nil
}
