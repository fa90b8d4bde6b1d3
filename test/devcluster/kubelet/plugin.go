package kubelet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	drapb "k8s.io/kubelet/pkg/apis/dra/v1"
	registerapi "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

// callTimeout is the real kubelet's limit for one call to a plugin.
const callTimeout = 45 * time.Second

// redialDelay stands for the real kubelet's watch on the plugin's socket.
const redialDelay = 100 * time.Millisecond

// plugin is the connection to a node's DRA plugin. It reconnects by itself when
// the plugin restarts.
type plugin struct {
	driver     string
	connection *grpc.ClientConn
	calls      *semaphore.Weighted
}

func dial(socket string) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: redialDelay, MaxDelay: redialDelay}, MinConnectTimeout: callTimeout}))
}

// RegisterPlugin shakes hands with the plugin, and fails until that is there.
func (k *Kubelet) RegisterPlugin(ctx context.Context) error {
	sockets, err := os.ReadDir(k.registryDir())
	if err != nil || len(sockets) == 0 {
		return errors.Join(fmt.Errorf("no plugin has announced itself on %s", k.NodeName), err)
	}
	connection, err := dial(filepath.Join(k.registryDir(), sockets[0].Name()))
	if err != nil {
		return err
	}
	defer connection.Close()
	registration := registerapi.NewRegistrationClient(connection)
	info, err := registration.GetInfo(ctx, &registerapi.InfoRequest{})
	if err != nil {
		return err
	}
	if info.GetType() != registerapi.DRAPlugin || !slices.Contains(info.GetSupportedVersions(), drapb.DRAPluginService) {
		return fmt.Errorf("the plugin on %s does not serve %s", k.NodeName, drapb.DRAPluginService)
	}
	if _, err := registration.NotifyRegistrationStatus(ctx, &registerapi.RegistrationStatus{PluginRegistered: true}); err != nil {
		return err
	}
	k.plugin.driver = info.GetName()
	k.plugin.connection, err = dial(info.GetEndpoint())
	return err
}

func (p *plugin) close() {
	if p.connection != nil {
		_ = p.connection.Close()
	}
}

// prepare returns the CDI devices of the claims.
func (p *plugin) prepare(ctx context.Context, claims []*drapb.Claim) ([]string, error) {
	if err := p.calls.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.calls.Release(1)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := drapb.NewDRAPluginClient(p.connection).NodePrepareResources(ctx,
		&drapb.NodePrepareResourcesRequest{Claims: claims}, grpc.WaitForReady(true))
	if err != nil {
		return nil, err
	}
	var cdiDevices []string
	for _, claim := range claims {
		result := response.GetClaims()[claim.GetUid()]
		if result == nil || result.GetError() != "" {
			return nil, fmt.Errorf("prepare ResourceClaim %s: %s", claim.GetName(), result.GetError())
		}
		for _, device := range result.GetDevices() {
			cdiDevices = append(cdiDevices, device.GetCdiDeviceIds()...)
		}
	}
	return cdiDevices, nil
}

func (p *plugin) unprepare(ctx context.Context, claims []*drapb.Claim) error {
	if err := p.calls.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.calls.Release(1)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := drapb.NewDRAPluginClient(p.connection).NodeUnprepareResources(ctx,
		&drapb.NodeUnprepareResourcesRequest{Claims: claims}, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	for _, claim := range claims {
		if result := response.GetClaims()[claim.GetUid()]; result == nil || result.GetError() != "" {
			return fmt.Errorf("unprepare ResourceClaim %s: %s", claim.GetName(), result.GetError())
		}
	}
	return nil
}
