// What no package manager lists: the image's own program, and a runtime that was unpacked or compiled in place, as in
// the official images of Node.js and Python.

package main

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"

	cdx "github.com/CycloneDX/cyclonedx-go"
	cpb "github.com/google/osv-scalibr/binary/proto/config_go_proto"
	"github.com/google/osv-scalibr/extractor"
	"github.com/google/osv-scalibr/extractor/filesystem"
	"github.com/google/osv-scalibr/inventory"
	"github.com/google/osv-scalibr/plugin"
	"github.com/google/osv-scalibr/purl"
)

// programFile gives nothing for a router, which has no program.
func programFile(name string) []cdx.Component {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(name)
	hash := sha256.New()
	if err == nil {
		_, err = io.Copy(hash, file)
	}
	if err != nil {
		return nil
	}
	sum := sha256Hash(fmt.Sprintf("%x", hash.Sum(nil)))
	return []cdx.Component{{BOMRef: "program", Type: cdx.ComponentTypeFile, Name: name, Hashes: sum}}
}

var (
	runtimeFile = regexp.MustCompile(`^(?:(node)|(?:lib)?(python)(3\.\d+)(?:\.so[.\d]*)?)$`)
	// The address of its own sources, which is `process.release.sourceUrl`.
	nodeVersion = regexp.MustCompile(`https://nodejs\.org/download/release/v(\d+\.\d+\.\d+)/`)
)

// runtimes is an extractor that finds a runtime's version among the constants of its program or library.
type runtimes struct{}

func newRuntimes(*cpb.PluginConfig) (filesystem.Extractor, error) { return runtimes{}, nil }

func (runtimes) Name() string                       { return "unikiln/runtimes" }
func (runtimes) Version() int                       { return 0 }
func (runtimes) Requirements() *plugin.Capabilities { return &plugin.Capabilities{} }

func (runtimes) FileRequired(file filesystem.FileAPI) bool {
	return runtimeFile.MatchString(path.Base(file.Path()))
}

func (runtimes) Extract(_ context.Context, input *filesystem.ScanInput) (inventory.Inventory, error) {
	var found inventory.Inventory
	file, err := elf.Open("/" + input.Path)
	if err != nil {
		return found, nil
	}
	defer file.Close()
	section := file.Section(".rodata")
	if section == nil {
		return found, nil
	}
	constants, err := section.Data()
	parts := runtimeFile.FindStringSubmatch(path.Base(input.Path))
	pattern := nodeVersion
	if series := parts[3]; series != "" {
		pattern = regexp.MustCompile(`\x00(` + regexp.QuoteMeta(series) + `\.\d+(?:(?:a|b|rc)\d+)?)\x00`)
	}
	if version := pattern.FindSubmatch(constants); version != nil {
		found.Packages = []*extractor.Package{
			{Name: parts[1] + parts[2], Version: string(version[1]), PURLType: purl.TypeGeneric},
		}
	}
	return found, err
}
