// Makes a step's secrets part of its cache key. Docker leaves them out, and so serves a step that ran with an old secret.

package main

import (
	"context"
	"fmt"

	"github.com/moby/buildkit/frontend"
	"github.com/moby/buildkit/session"
	"github.com/moby/buildkit/solver"
	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/buildkit/worker"
	"github.com/opencontainers/go-digest"
)

type secretAwareWorker struct {
	worker.Worker
	secrets map[string][]byte
}

func secretIDs(step *pb.ExecOp) []string {
	var ids []string
	for _, mount := range step.GetMounts() {
		if mount.SecretOpt != nil {
			ids = append(ids, mount.SecretOpt.ID)
		}
	}
	for _, variable := range step.GetSecretenv() {
		ids = append(ids, variable.ID)
	}
	return ids
}

func (w secretAwareWorker) ResolveOp(
	vertex solver.Vertex, bridge frontend.FrontendLLBBridge, sessions *session.Manager, proxy worker.ProxyOpt,
) (solver.Op, error) {
	op, err := w.Worker.ResolveOp(vertex, bridge, sessions, proxy)
	definition, _ := vertex.Sys().(*pb.Op)
	ids := secretIDs(definition.GetExec())
	if err != nil || len(ids) == 0 {
		return op, err
	}
	values := ""
	for _, id := range ids {
		value, isGiven := w.secrets[id]
		values += fmt.Sprintln(isGiven, digest.FromBytes(value))
	}
	return stepWithSecrets{op, values}, nil
}

type stepWithSecrets struct {
	solver.Op
	values string
}

func (s stepWithSecrets) CacheMap(ctx context.Context, job solver.JobContext, index int) (*solver.CacheMap, bool, error) {
	key, isLast, err := s.Op.CacheMap(ctx, job, index)
	if err == nil {
		key.Digest = digest.FromString(key.Digest.String() + s.values)
	}
	return key, isLast, err
}
