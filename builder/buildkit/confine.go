// Fits the container of each RUN step to the sandbox.
// A network provider is the one part of BuildKit that may edit a container's specification.

package main

import (
	"context"
	"slices"

	"github.com/moby/buildkit/solver/pb"
	"github.com/moby/buildkit/util/network"
	"github.com/opencontainers/runtime-spec/specs-go"
)

func confine(providers map[pb.NetMode]network.Provider) {
	for mode, provider := range providers {
		providers[mode] = confiningProvider{provider}
	}
}

type confiningProvider struct{ network.Provider }

func (p confiningProvider) New(
	ctx context.Context, hostname string, options network.NamespaceOptions,
) (network.Namespace, error) {
	namespace, err := p.Provider.New(ctx, hostname, options)
	return confiningNamespace{namespace}, err
}

type confiningNamespace struct{ network.Namespace }

func (n confiningNamespace) Set(spec *specs.Spec) error {
	// Raw sockets would pass by the sandbox's firewall.
	sets := spec.Process.Capabilities
	for _, set := range []*[]string{&sets.Bounding, &sets.Effective, &sets.Permitted, &sets.Inheritable, &sets.Ambient} {
		*set = slices.DeleteFunc(slices.Clone(*set), func(name string) bool { return name == "CAP_NET_RAW" })
	}
	// The sandbox has no cgroups to give out. Its limits are watched from outside.
	spec.Linux.Resources = nil
	spec.Linux.CgroupsPath = ""
	return n.Namespace.Set(spec)
}
