//go:build !installed

package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	promclient "github.com/prometheus/client_golang/api"
	promapi "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/migslice/migslice/pkg/mig/emulator"
	"github.com/migslice/migslice/test/check"
	"github.com/migslice/migslice/test/devcluster"
	"github.com/migslice/migslice/test/pods"
)

// monitoredCluster is scraped by a real Prometheus, which has loaded the chart's alerts.
type monitoredCluster struct {
	cluster
	prometheus promapi.API
}

// monitoringFiles returns the rules and the dashboard as the chart renders them.
func monitoringFiles(t *testing.T) (rules json.RawMessage, dashboard string) {
	t.Helper()
	output, err := helmTemplate(t, "--show-only", "templates/monitoring.yaml", "--set", "monitoring.alerts=true,monitoring.dashboard=true")
	check.NoError(t, err)
	var merged struct {
		Spec json.RawMessage
		Data map[string]string
	}
	for document := range strings.SplitSeq(output, "\n---\n") {
		check.NoError(t, yaml.Unmarshal([]byte(document), &merged))
	}
	return merged.Spec, merged.Data["migslice.json"]
}

// monitor labels each target as the ServiceMonitor does.
func monitor(c cluster, rules []byte, dcgm string) monitoredCluster {
	dir := c.t.TempDir()
	config := fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [rules.yaml]
scrape_configs:
- {job_name: dcgm, fallback_scrape_protocol: PrometheusText0.0.4, static_configs: [{targets: [%q]}]}
- job_name: migslice
  honor_labels: true
  static_configs:
`, dcgm)
	for name, container := range map[string]string{"allocator": "allocator", "webhook": "webhook", "node-0": "kubelet-plugin"} {
		config += fmt.Sprintf("  - {targets: [%q], labels: {namespace: %s, pod: %s, container: %s, node: node-0}}\n",
			c.MetricsAddresses[name], devcluster.Namespace, name, container)
	}
	check.NoError(c.t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	check.NoError(c.t, os.WriteFile(filepath.Join(dir, "rules.yaml"), rules, 0o600))

	host, _, _ := net.SplitHostPort(c.MetricsAddresses["allocator"])
	address := net.JoinHostPort(host, "26999")
	server := exec.CommandContext(c.ctx, filepath.Join(checkout(c.t), "bin", "prometheus"), "--web.listen-address", address, "--log.level=error")
	server.Dir, server.Stderr = dir, c.t.Output()
	check.NoError(c.t, server.Start())
	c.t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	client, err := promclient.NewClient(promclient.Config{Address: "http://" + address})
	check.NoError(c.t, err)
	return monitoredCluster{c, promapi.NewAPI(client)}
}

// query returns the numbers in a result, by the values of some labels.
func (m monitoredCluster) query(expression string, labels ...model.LabelName) map[string]float64 {
	result, _, err := m.prometheus.Query(m.ctx, expression, time.Time{})
	if err != nil {
		m.t.Log(err)
		return nil
	}
	values := map[string]float64{}
	for _, sample := range result.(model.Vector) {
		var key []string
		for _, label := range labels {
			key = append(key, string(sample.Metric[label]))
		}
		if !math.IsNaN(float64(sample.Value)) {
			values[strings.Join(key, " ")] += float64(sample.Value)
		}
	}
	return values
}

func (m monitoredCluster) awaitQuery(want map[string]float64, expression string, labels ...model.LabelName) {
	m.t.Helper()
	eventually(m.cluster, expression, want, func() map[string]float64 { return m.query(expression, labels...) })
}

func TestMonitoring(t *testing.T) {
	c := start(t, devcluster.Options{Nodes: []string{"A100-40GB"}})
	gpu := c.Machines[c.node].GPUs()[0]
	dcgm := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		instances, _ := gpu.Instances()
		for _, instance := range instances {
			_, _ = fmt.Fprintf(w, "DCGM_FI_DEV_FB_USED{UUID=%q,GPU_I_ID=\"%d\"} %d\n", gpu.UUID(), instance.ID, 1000*instance.Size)
		}
	}))
	defer dcgm.Close()
	rules, dashboard := monitoringFiles(t)
	m := monitor(c, rules, dcgm.Listener.Addr().String())
	type values = map[string]float64
	m.awaitQuery(values{"": 3}, `up{job="migslice"}`)
	m.awaitQuery(values{"free": 8}, "migslice_slots > 0", "state")

	// Seven 1g leave one slot that nothing can use.
	c.create(pods.New("pair", pods.Slices("2g.10gb", 1), pods.Container("second"), pods.Slices("1g.5gb", 5)))
	c.await(states{"pair": "Running"})
	c.create(pods.New("waiter", pods.Slices("7g.40gb", 1)))
	m.awaitQuery(values{"used": 7, "stranded": 1}, "migslice_slots > 0", "state")
	m.awaitQuery(values{"NoCapacity": 1}, "migslice_waiting_pods", "reason")
	manual, err := os.ReadFile(filepath.Join(checkout(t), "docs", "monitoring.md"))
	check.NoError(t, err)
	join := regexp.MustCompile("(?s)```promql\n(.*?)```").FindSubmatch(manual)[1]
	m.awaitQuery(values{"default pair main": 2000, "default pair second": 5000}, string(join), "namespace", "pod", "container")

	c.deletePods("waiter")
	c.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 10})
	eventually(c, "the creation of a preemptor", nil, func() error {
		return c.Client.Create(c.ctx, pods.New("urgent", pods.Slices("3g.20gb", 1), pods.Spec("priorityClassName: high")))
	})
	m.awaitQuery(values{"preemption": 1, "defragmentation": 0}, "migslice_evictions_total", "cause")
	m.awaitQuery(values{"": 2}, "migslice_allocation_duration_seconds_count")
	m.awaitQuery(values{"create success": 7, "destroy success": 6}, "migslice_nvml_duration_seconds_count > 0", "operation", "result")
	m.awaitQuery(values{"1g.5gb": 4, "4g.20gb": 1, "7g.40gb": 0}, `migslice_fitting_slices{profile=~"1g.5gb|4g.*|7g.*"}`, "profile")
	m.checkDashboard(dashboard)
	m.awaitQuery(values{}, "ALERTS")

	check.NoError(t, gpu.SetFaults(emulator.Fault{Call: emulator.CreateGPUInstance, Return: nvml.ERROR_UNKNOWN}))
	c.create(pods.New("unlucky", pods.Slices("1g.5gb", 1)), pods.New("unoffered", pods.Slices("1g.6gb", 1)))
	raised := m.awaitAlerts("MigsliceSlotsWithheld", "MigslicePrepareFailing", "MigslicePodsCannotRun")
	check.NoError(t, gpu.RaiseXID(79))
	raised = append(raised, m.awaitAlerts("MigsliceGPUUnhealthy")...)
	for name := range c.MetricsAddresses {
		c.Kill(name)
	}
	raised = append(raised, m.awaitAlerts("MigsliceNoLeader", "MigsliceWebhookDown", "MigslicePluginDown")...)
	check.Equal(t, "number of alerts", strings.Count(string(rules), `"alert":`), len(raised))
}

// checkDashboard fills in the variables as Grafana does.
func (m monitoredCluster) checkDashboard(text string) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	check.NoError(m.t, json.Unmarshal([]byte(text), &dashboard))
	check.Equal(m.t, "whether there are panels", true, len(dashboard.Panels) > 0)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expression := strings.NewReplacer("$__rate_interval", "10m", "$node", "node-0").Replace(target.Expr)
			eventually(m.cluster, "data for the panel "+panel.Title, true, func() bool { return len(m.query(expression)) > 0 })
		}
	}
}

// awaitAlerts does not wait for them to fire, which takes minutes.
func (m monitoredCluster) awaitAlerts(names ...string) []string {
	m.t.Helper()
	eventually(m.cluster, "the alerts that are not raised", []string{}, func() []string {
		raised := m.query("ALERTS", "alertname")
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return raised[name] > 0 })
	})
	return names
}
