// One build, from opening the store to closing it.

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"

	"github.com/moby/buildkit/frontend"
	gateway "github.com/moby/buildkit/frontend/gateway/pb"
	"github.com/moby/buildkit/identity"
	"github.com/moby/buildkit/solver/llbsolver"
	"github.com/moby/buildkit/util/entitlements"
	"golang.org/x/sync/errgroup"
)

func build(ctx context.Context, work job) outcome {
	wasSealed, err := unsealStore(work.Store)
	if err != nil {
		return failure(err)
	}
	export := &exporter{output: os.Stdout}
	engine, err := openEngine(ctx, work, export)
	if err != nil {
		return failure(fmt.Errorf("%w: %w", errDamaged, err))
	}
	progress := newProgressLog(os.Stderr)
	err = solve(ctx, engine, work, progress)

	// A store with no seal could not be checked, so it is blamed for whatever the Dockerfile is not.
	isSuspect := !wasSealed && err != nil && export.plan != nil && !errors.As(err, new(*gateway.ExitError))
	if engine.snapshots.isDamaged() || isSuspect {
		return failure(errDamaged)
	}
	if closeErr := engine.close(ctx, work.CacheBytes); closeErr == nil && (wasSealed || err == nil) {
		// Without its seal the store is only checked less, so the build stands even if this fails.
		_ = sealStore(work.Store)
	}
	if wanted := engine.localImages.wantedIDs(); len(wanted) > 0 {
		return outcome{Wanted: wanted}
	}
	if err != nil {
		return outcome{Error: err.Error(), Line: lineOf(err, export.plan), LastOutput: progress.lastOutputOf(err)}
	}
	return outcome{Config: export.config}
}

// solve runs the steps that the cache lacks, and logs them.
func solve(ctx context.Context, engine *engine, work job, progress *progressLog) error {
	client, err := startSession(ctx, engine.sessions, work)
	if err != nil {
		return err
	}
	defer client.Close()

	options, err := proxyArguments()
	if err != nil {
		return err
	}
	maps.Copy(options, work.Options)
	options["image-resolve-mode"] = "local"
	request := frontend.SolveRequest{Frontend: exportFrontend, FrontendOpt: options}
	// The "host" of RUN --network=host is the sandbox, so allowing it opens nothing.
	allowed := []entitlements.Entitlement{entitlements.EntitlementNetworkHost}

	id := identity.NewID()
	var group errgroup.Group
	group.Go(func() error { return progress.follow(ctx, engine.solver, id) })
	_, err = engine.solver.Solve(
		ctx, id, client.ID(), request, 0, llbsolver.ExporterRequest{}, allowed, nil, true, nil, "", false,
	)
	_ = group.Wait()
	return err
}
