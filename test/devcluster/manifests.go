package devcluster

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// decodeManifests reads a stream of YAML documents.
func decodeManifests(manifests []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(manifests))
	for {
		var object *unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, err
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}

// toolManifests reads the manifests that came with a tool.
func (c *Cluster) toolManifests(dir string) ([]*unstructured.Unstructured, error) {
	files, err := os.ReadDir(c.toolPath(dir))
	if err != nil {
		return nil, explainMissing(err)
	}
	var all []*unstructured.Unstructured
	for _, file := range files {
		manifests, err := os.ReadFile(filepath.Join(c.toolPath(dir), file.Name()))
		if err != nil {
			return nil, err
		}
		objects, err := decodeManifests(manifests)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", file.Name(), err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// install creates a namespace and objects whose webhooks are served, instead of
// by a Service, by a local process on the port. That process finds its certificate
// in the Secret.
func (c *Cluster) install(ctx context.Context, namespace string, objects []*unstructured.Unstructured, port, secretName string) error {
	if err := c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
		return err
	}
	if err := c.Client.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: secretName},
		Data:       map[string][]byte{"ca.crt": c.tls.cert, "ca.key": c.tls.key, "tls.crt": c.tls.cert, "tls.key": c.tls.key},
	}); err != nil {
		return err
	}
	for _, object := range objects {
		webhooks, _ := object.Object["webhooks"].([]any)
		for _, entry := range webhooks {
			webhook := entry.(map[string]any)
			path, _, _ := unstructured.NestedString(webhook, "clientConfig", "service", "path")
			webhook["clientConfig"] = c.clientConfig(port, path)
		}
		if err := c.Client.Create(ctx, object); err != nil {
			return fmt.Errorf("create %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

func (c *Cluster) clientConfig(port, path string) map[string]any {
	return map[string]any{"url": c.url("https", port) + path, "caBundle": base64.StdEncoding.EncodeToString(c.tls.cert)}
}
