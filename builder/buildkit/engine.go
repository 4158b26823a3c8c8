// Assembles BuildKit's solver and worker on a store, as buildkitd would.

package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/containerd/containerd/v2/core/snapshots"
	"github.com/containerd/containerd/v2/plugins/snapshots/native"
	"github.com/containerd/containerd/v2/plugins/snapshots/overlay"
	"github.com/containerd/containerd/v2/plugins/snapshots/overlay/overlayutils"
	"github.com/moby/buildkit/client"
	"github.com/moby/buildkit/executor/oci"
	"github.com/moby/buildkit/frontend"
	"github.com/moby/buildkit/frontend/gateway"
	"github.com/moby/buildkit/frontend/gateway/forwarder"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/solver"
	"github.com/moby/buildkit/solver/bboltcachestorage"
	"github.com/moby/buildkit/solver/llbsolver"
	"github.com/moby/buildkit/solver/llbsolver/history"
	"github.com/moby/buildkit/util/db/boltutil"
	"github.com/moby/buildkit/util/entitlements"
	"github.com/moby/buildkit/util/network/netproviders"
	"github.com/moby/buildkit/worker"
	"github.com/moby/buildkit/worker/base"
	"github.com/moby/buildkit/worker/runc"
	bolt "go.etcd.io/bbolt"
)

type engine struct {
	solver      *llbsolver.Solver
	sessions    *session.Manager
	worker      *base.Worker
	cache       solver.CacheManager
	snapshots   *sealedSnapshotter
	localImages *localImageStore
}

// snapshotterFor chooses overlays, which are quick, where the kernel and the disk allow them.
func snapshotterFor(store string, sealed *sealedSnapshotter) runc.SnapshotterFactory {
	name, open := "native", native.NewSnapshotter
	if overlayutils.Supported(store) == nil {
		name = "overlayfs"
		open = func(root string) (snapshots.Snapshotter, error) { return overlay.NewSnapshotter(root) }
	}
	return runc.SnapshotterFactory{Name: name, New: func(root string) (_ snapshots.Snapshotter, err error) {
		sealed.Snapshotter, err = open(root)
		return sealed, err
	}}
}

func (e *engine) openWorker(ctx context.Context, work job) error {
	options, err := runc.NewWorkerOpt(
		work.Store, snapshotterFor(work.Store, e.snapshots), false, oci.ProcessSandbox, nil, nil,
		netproviders.Opt{Mode: "host"}, nil, "runc", "", false, nil, "", "", nil,
	)
	if err != nil {
		return err
	}
	confine(options.NetworkProviders)
	e.localImages = &localImageStore{
		offered: work.LocalImages, content: options.ContentStore, leases: options.LeaseManager,
	}
	options.ImageStore = e.localImages
	options.RegistryHosts = registryHosts(work.Mirror)
	e.worker, err = base.NewWorker(ctx, options)
	return err
}

// openHistory makes the record of past builds that the solver insists on. It lasts for this build alone.
func (e *engine) openHistory() (*history.Queue, error) {
	folder, err := os.MkdirTemp("", "history")
	if err != nil {
		return nil, err
	}
	database, err := boltutil.Open(filepath.Join(folder, "db"), 0o600, &bolt.Options{NoSync: true})
	if err != nil {
		return nil, err
	}
	return history.NewQueue(history.QueueOpt{
		DB:             database,
		LeaseManager:   e.worker.LeaseManager(),
		ContentStore:   e.worker.ContentStore(),
		GarbageCollect: func(context.Context) error { return nil },
	})
}

func openEngine(ctx context.Context, work job, export *exporter) (*engine, error) {
	e := &engine{snapshots: newSealedSnapshotter()}
	if err := e.openWorker(ctx, work); err != nil {
		return nil, err
	}
	workers := &worker.Controller{}
	if err := workers.Add(secretAwareWorker{e.worker, work.Secrets}); err != nil {
		return nil, err
	}
	keys, err := bboltcachestorage.NewStore(filepath.Join(work.Store, "cache.db"))
	if err != nil {
		return nil, err
	}
	e.cache = solver.NewCacheManager(ctx, "local", keys, worker.NewCacheResultStorage(workers))
	if e.sessions, err = session.NewManager(); err != nil {
		return nil, err
	}
	queue, err := e.openHistory()
	if err != nil {
		return nil, err
	}
	otherSyntaxes, err := gateway.NewGatewayFrontend(workers.Infos(), nil)
	if err != nil {
		return nil, err
	}
	e.solver, err = llbsolver.New(llbsolver.Opt{
		WorkerController: workers,
		CacheManager:     e.cache,
		SessionManager:   e.sessions,
		HistoryQueue:     queue,
		Entitlements:     []string{entitlements.EntitlementNetworkHost.String()},
		Frontends: map[string]frontend.Frontend{
			exportFrontend:     export,
			dockerfileFrontend: forwarder.NewGatewayForwarder(workers.Infos(), readDockerfile(work.Recipe)),
			"gateway.v0":       otherSyntaxes,
		},
	})
	return e, err
}

// close shrinks the cache to cacheBytes, and seals the snapshots that the build wrote to.
func (e *engine) close(ctx context.Context, cacheBytes int64) error {
	// Each build is sent its context anew, so no copy of one is of any further use.
	contexts := client.PruneInfo{All: true, Filter: []string{"type==" + string(client.UsageRecordTypeLocalSource)}}
	leastRecent := client.PruneInfo{All: true, MaxUsedSpace: cacheBytes}
	return errors.Join(
		e.worker.Prune(ctx, nil, contexts, leastRecent),
		e.cache.ReleaseUnreferenced(ctx),
		e.snapshots.sealActive(ctx),
	)
}
