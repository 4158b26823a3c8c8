// Base images from the user's own store, which the sandbox cannot see.
//
// A job lists their names, but has an image's archive only after a build has asked for it. Such a build
// ends early, and says which images it wanted. An archive is imported once, and a lease keeps it.

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/images/archive"
	"github.com/containerd/containerd/v2/core/leases"
	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/moby/buildkit/util/leaseutil"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	manifestLabel = "unikiln/manifest"
	importKeptFor = 7 * 24 * time.Hour
)

type localImage struct {
	ID   string
	Name string
	// Archive is the path of what "docker save" would write, or empty.
	Archive string
}

// localImageStore has the two methods that BuildKit calls when it pulls and prunes.
type localImageStore struct {
	images.Store
	offered []localImage
	content content.Store
	leases  *leaseutil.Manager

	mutex  sync.Mutex
	wanted []string
}

func (s *localImageStore) wantedIDs() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(s.wanted)))
}

// find takes a whole name. buildah and Podman put "localhost/" before a name that has no registry.
func (s *localImageStore) find(name string) (localImage, bool) {
	asked, err := reference.ParseNormalizedNamed(name)
	index := slices.IndexFunc(s.offered, func(image localImage) bool {
		whole, _ := reference.ParseNormalizedNamed(image.Name)
		return err == nil && whole != nil &&
			(whole.String() == name || image.Name == "localhost/"+reference.FamiliarString(asked))
	})
	if index < 0 {
		return localImage{}, false
	}
	return s.offered[index], true
}

// List names the images whose layers pruning must spare. There are none.
func (s *localImageStore) List(context.Context, ...string) ([]images.Image, error) { return nil, nil }

func (s *localImageStore) Get(ctx context.Context, name string) (images.Image, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	found := images.Image{Name: name}
	image, isOffered := s.find(name)
	if !isOffered {
		return found, errdefs.ErrNotFound
	}
	imported, err := s.leases.List(ctx, "id=="+image.ID)
	switch {
	case err != nil:
	case len(imported) > 0:
		err = json.Unmarshal([]byte(imported[0].Labels[manifestLabel]), &found.Target)
	case image.Archive != "":
		found.Target, err = s.importArchive(ctx, image)
	default:
		// An image with no manifest fails the build, where an error would send BuildKit to the registry.
		s.wanted = append(s.wanted, image.ID)
	}
	return found, err
}

func (s *localImageStore) importArchive(ctx context.Context, image localImage) (manifest oci.Descriptor, err error) {
	file, err := os.Open(image.Archive)
	if err != nil {
		return manifest, err
	}
	defer file.Close()
	importing, done, err := leaseutil.WithLease(ctx, s.leases, leaseutil.MakeTemporary)
	if err != nil {
		return manifest, err
	}
	defer done(ctx)
	index, err := archive.ImportIndex(importing, s.content, file)
	if err != nil {
		return manifest, err
	}
	manifests, err := images.Children(ctx, s.content, index)
	if err != nil || len(manifests) == 0 {
		return manifest, fmt.Errorf("the archive of %s holds no image: %w", image.Name, err)
	}
	manifest = manifests[0]
	manifest.Annotations = nil
	return manifest, s.keep(importing, image.ID, manifest)
}

// keep gives all that the context's lease holds to a lasting lease, which records the manifest.
func (s *localImageStore) keep(ctx context.Context, id string, manifest oci.Descriptor) error {
	temporary, _ := leases.FromContext(ctx)
	blobs, err := s.leases.ListResources(ctx, leases.Lease{ID: temporary})
	if err != nil {
		return err
	}
	label, _ := json.Marshal(manifest)
	holder, err := s.leases.Create(ctx, leases.WithRandomID(), leases.WithExpiration(importKeptFor))
	for _, blob := range blobs {
		if err == nil {
			err = s.leases.AddResource(ctx, holder, blob)
		}
	}
	if err != nil {
		return err
	}
	// The record comes last and expires first, so that it never names blobs that are gone.
	_, err = s.leases.Create(ctx, leases.WithID(id), leases.WithLabel(manifestLabel, string(label)),
		leases.WithExpiration(importKeptFor-time.Hour))
	return err
}
