// bench measures migslice on development clusters, or on a real kubelet.
package main

import (
	"context"
	"flag"
	"os"
	"regexp"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/migslice/migslice/test/bench"
	"github.com/migslice/migslice/test/devcluster"
)

func main() {
	suite := bench.Suite{Out: os.Stdout}
	flag.IntVar(&suite.Nodes, "nodes", 100, "nodes, of 8 GPUs each, for the throughput")
	flag.IntVar(&suite.Pods, "pods", 500, "pods in each batch")
	flag.IntVar(&suite.Rounds, "rounds", 3, "batches of each kind under default rate limits")
	flag.IntVar(&suite.Samples, "samples", 40, "single pods of each kind")
	cases := regexp.MustCompile("")
	flag.TextVar(cases, "run", cases, "run only the cases that match this regular expression")
	installed := flag.Bool("installed", false, "time single pods on the cluster of $KUBECONFIG, as test/install.sh leaves it")
	flag.Parse()

	devcluster.Main(func(ctx context.Context, checkout string) error {
		if suite.Checkout = checkout; !*installed {
			return suite.Run(ctx, cases)
		}
		restConfig, err := config.GetConfig()
		if err != nil {
			return err
		}
		return suite.OnKubelet(ctx, kubernetes.NewForConfigOrDie(restConfig))
	})
}
