// An image as an OCI artifact: a config of our own type, and one layer that is the gzipped file.
// Nothing in it depends on the time, so the same image always has the same digest.

package main

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
)

const (
	// The config's type serves as the artifact's, which registries older than OCI 1.1 accept too.
	configType       = "application/vnd.unikiln.config.v1+json"
	layerType        = "application/vnd.unikiln.image.v1+gzip"
	maxManifestBytes = 4 << 20
)

var (
	errContainer = errors.New("it is a container image")
	errForeign   = errors.New("it is another kind of artifact")
	errDamaged   = errors.New("its content is damaged")
)

// compress writes to a file with no name, since an upload must state its digest and size first.
func compress(path string) (*os.File, oci.Descriptor, error) {
	layer := oci.Descriptor{MediaType: layerType, Annotations: map[string]string{oci.AnnotationTitle: "image.img.gz"}}
	image, err := os.Open(path)
	if err != nil {
		return nil, layer, err
	}
	defer image.Close()
	packed, err := os.CreateTemp("", "unikiln-push-")
	if err != nil {
		return nil, layer, err
	}
	os.Remove(packed.Name())
	digester := digest.Canonical.Digester()
	zipper := gzip.NewWriter(io.MultiWriter(packed, digester.Hash()))
	_, err = io.Copy(zipper, image)
	if err := errors.Join(err, zipper.Close()); err != nil {
		return nil, layer, err
	}
	layer.Digest = digester.Digest()
	layer.Size, err = packed.Seek(0, io.SeekCurrent)
	return packed, layer, err
}

func pushBlob(ctx context.Context, repository *remote.Repository, blob oci.Descriptor, source io.ReaderAt) error {
	if exists, err := repository.Exists(ctx, blob); exists || err != nil {
		return err
	}
	return repository.Push(ctx, blob, io.NewSectionReader(source, 0, blob.Size))
}

func push(ctx context.Context, repository *remote.Repository, work job) (string, error) {
	// The small blob goes first, so that a refusal does not wait for the compression.
	config := content.NewDescriptorFromBytes(configType, work.Config)
	if err := pushBlob(ctx, repository, config, bytes.NewReader(work.Config)); err != nil {
		return "", err
	}
	packed, layer, err := compress(work.File)
	if err != nil {
		return "", err
	}
	if err := pushBlob(ctx, repository, layer, packed); err != nil {
		return "", err
	}
	text, err := json.Marshal(oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: oci.MediaTypeImageManifest,
		Config:    config,
		Layers:    []oci.Descriptor{layer},
	})
	if err != nil {
		return "", err
	}
	manifest := content.NewDescriptorFromBytes(oci.MediaTypeImageManifest, text)
	err = repository.PushReference(ctx, manifest, bytes.NewReader(text), repository.Reference.Reference)
	return manifest.Digest.String(), err
}

func layerOf(text []byte) (oci.Descriptor, error) {
	var manifest struct {
		oci.Manifest
		Manifests []oci.Descriptor
	}
	err := json.Unmarshal(text, &manifest)
	switch kind := manifest.Config.MediaType; {
	case err == nil && kind == configType && len(manifest.Layers) == 1 && manifest.Layers[0].MediaType == layerType:
		return manifest.Layers[0], nil
	case len(manifest.Manifests) > 0, kind == oci.MediaTypeImageConfig, strings.Contains(kind, "docker.container"):
		return oci.Descriptor{}, errContainer
	}
	return oci.Descriptor{}, errForeign
}

func unpack(source io.Reader, layer oci.Descriptor, work job) error {
	verified := content.NewVerifyReader(source, layer)
	unzipped, err := gzip.NewReader(verified)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(work.File, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	written, err := io.Copy(file, io.LimitReader(unzipped, work.MaxBytes+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if written > work.MaxBytes {
		return fmt.Errorf("%w: it is larger than any image", errDamaged)
	}
	return verified.Verify()
}

func pull(ctx context.Context, repository *remote.Repository, work job) (string, error) {
	manifest, body, err := repository.FetchReference(ctx, repository.Reference.Reference)
	if err != nil {
		return "", err
	}
	defer body.Close()
	if manifest.Size > maxManifestBytes {
		return "", errForeign
	}
	text, err := content.ReadAll(body, manifest)
	if err != nil {
		return "", err
	}
	layer, err := layerOf(text)
	if err != nil {
		return "", err
	}
	packed, err := repository.Fetch(ctx, layer)
	if err != nil {
		return "", err
	}
	defer packed.Close()
	err = unpack(packed, layer, work)
	var corrupt flate.CorruptInputError
	if errors.Is(err, content.ErrMismatchedDigest) || errors.Is(err, gzip.ErrChecksum) ||
		errors.Is(err, gzip.ErrHeader) || errors.As(err, &corrupt) {
		err = fmt.Errorf("%w: %v", errDamaged, err)
	}
	return manifest.Digest.String(), err
}
