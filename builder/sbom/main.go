// Writes an image's software bill of materials in CycloneDX, with OSV-SCALIBR as a library.
//
// builder/inspect.ts starts it in a sandbox, with one job on standard input. The document goes to standard output.
// It holds no time and no random number, so the same job always gives the same bytes.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"slices"
	"syscall"
	"testing/fstest"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/osv-scalibr/extractor"
	scalibrfs "github.com/google/osv-scalibr/fs"
)

const (
	imageRef  = "image"
	kernelRef = "kernel"
)

type job struct {
	// Root is a copy of the image's files.
	Root string
	// Name and SHA256 are the image's, and Program is the path of what it runs.
	Name, SHA256, Program string
	// Unikiln is the version that writes the document.
	Unikiln                string
	Variant, KernelVersion string
	// Lists are package managers' files, by path, for what the root does not show. Cargo.lock is the kernel's.
	Lists map[string]string
}

func sha256Hash(value string) *[]cdx.Hash {
	return &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: value}}
}

func partOfKernel() *[]cdx.Property {
	return &[]cdx.Property{{Name: "unikiln:part", Value: "kernel"}}
}

// componentsOf gives one component for each package URL, in their order. `scope` keeps the kernel's apart from the rest.
func componentsOf(packages []*extractor.Package, scope string) []cdx.Component {
	var components []cdx.Component
	for _, found := range packages {
		url := found.PURL()
		if url == nil || found.Name == "" {
			continue
		}
		component := cdx.Component{
			BOMRef:     scope + url.String(),
			Type:       cdx.ComponentTypeLibrary,
			Name:       found.Name,
			Version:    found.Version,
			PackageURL: url.String(),
		}
		if scope != "" {
			component.Properties = partOfKernel()
		}
		var licenses cdx.Licenses
		for _, name := range found.Licenses {
			if name != "" {
				licenses = append(licenses, cdx.LicenseChoice{License: &cdx.License{Name: name}})
			}
		}
		if len(licenses) > 0 {
			component.Licenses = &licenses
		}
		components = append(components, component)
	}
	slices.SortStableFunc(components, func(a, b cdx.Component) int { return cmp.Compare(a.BOMRef, b.BOMRef) })
	return slices.CompactFunc(components, func(a, b cdx.Component) bool { return a.BOMRef == b.BOMRef })
}

func dependency(ref string, parts []cdx.Component) cdx.Dependency {
	refs := []string{}
	for _, part := range parts {
		refs = append(refs, part.BOMRef)
	}
	return cdx.Dependency{Ref: ref, Dependencies: &refs}
}

func describe(work job) (*cdx.BOM, error) {
	lists := fstest.MapFS{}
	for path, text := range work.Lists {
		lists[path] = &fstest.MapFile{Data: []byte(text)}
	}
	inRoot, rootErr := scan(&scalibrfs.ScanRoot{FS: scalibrfs.DirFS("/"), Path: "/"}, installed)
	listed, listErr := scan(&scalibrfs.ScanRoot{FS: lists}, ofSystem)
	locked, lockErr := scan(&scalibrfs.ScanRoot{FS: lists}, ofKernel)
	if err := errors.Join(rootErr, listErr, lockErr); err != nil {
		return nil, err
	}

	kernel := cdx.Component{
		BOMRef:     kernelRef,
		Type:       cdx.ComponentTypeOS,
		Name:       "unikiln-" + work.Variant,
		Version:    work.KernelVersion,
		Properties: partOfKernel(),
	}
	crates := componentsOf(locked, kernelRef+":")
	parts := slices.Concat([]cdx.Component{kernel}, programFile(work.Program))
	parts = append(parts, componentsOf(slices.Concat(inRoot, listed), "")...)
	all := slices.Concat(parts, crates)

	document := cdx.NewBOM()
	document.Metadata = &cdx.Metadata{
		Tools: &cdx.ToolsChoice{Components: &[]cdx.Component{
			{Type: cdx.ComponentTypeApplication, Name: "unikiln", Version: work.Unikiln},
		}},
		Component: &cdx.Component{
			BOMRef: imageRef,
			Type:   cdx.ComponentTypeApplication,
			Name:   work.Name,
			Hashes: sha256Hash(work.SHA256),
		},
	}
	document.Components = &all
	document.Dependencies = &[]cdx.Dependency{dependency(imageRef, parts), dependency(kernelRef, crates)}
	return document, nil
}

func main() {
	// SCALIBR logs its progress there.
	log.SetOutput(io.Discard)
	fail := log.New(os.Stderr, "", 0).Fatal
	var work job
	if err := json.NewDecoder(os.Stdin).Decode(&work); err != nil {
		fail(err)
	}
	// A link in the image must not lead to a file of this machine.
	if err := errors.Join(syscall.Chroot(work.Root), os.Chdir("/")); err != nil {
		fail(err)
	}
	document, err := describe(work)
	if err == nil {
		err = cdx.NewBOMEncoder(os.Stdout, cdx.BOMFileFormatJSON).EncodeVersion(document, cdx.SpecVersion1_6)
	}
	if err != nil {
		fail(err)
	}
}
