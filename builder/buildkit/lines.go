// Finds the Dockerfile's line that an error is about.

package main

import (
	"errors"
	"slices"

	"github.com/moby/buildkit/solver/errdefs"
	"github.com/moby/buildkit/solver/pb"
	"github.com/opencontainers/go-digest"
)

// lineOf gives 0 if no line is to blame. The plan is nil until the Dockerfile has been read.
func lineOf(err error, plan *pb.Definition) int32 {
	for _, source := range errdefs.Sources(err) {
		if len(source.Ranges) > 0 {
			return source.Ranges[0].Start.Line
		}
	}
	// BuildKit gives no line for the download of an ADD, nor when it refuses a plan that asks for privileges.
	var failed *errdefs.VertexError
	errors.As(err, &failed)
	isToBlame := func(op *pb.Op) bool {
		if failed == nil {
			return op.GetExec().GetSecurity() == pb.SecurityMode_INSECURE || len(op.GetExec().GetCdiDevices()) > 0
		}
		return slices.ContainsFunc(op.Inputs, func(input *pb.Input) bool { return input.Digest == failed.Digest })
	}
	for _, encoded := range plan.GetDef() {
		var op pb.Op
		if op.UnmarshalVT(encoded) != nil || !isToBlame(&op) {
			continue
		}
		for _, place := range plan.GetSource().GetLocations()[digest.FromBytes(encoded).String()].GetLocations() {
			if len(place.Ranges) > 0 {
				return place.Ranges[0].Start.Line
			}
		}
	}
	return 0
}
