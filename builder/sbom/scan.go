// Which of SCALIBR's extractors are used. A lock file among the image's files says what could be installed, not what
// is, so it counts only for PHP, which has no other record.

package main

import (
	"context"
	"slices"
	"unicode"

	cpb "github.com/google/osv-scalibr/binary/proto/config_go_proto"
	"github.com/google/osv-scalibr/extractor"
	"github.com/google/osv-scalibr/extractor/filesystem"
	"github.com/google/osv-scalibr/extractor/filesystem/language/dotnet/depsjson"
	"github.com/google/osv-scalibr/extractor/filesystem/language/golang/gobinary"
	"github.com/google/osv-scalibr/extractor/filesystem/language/java/archive"
	"github.com/google/osv-scalibr/extractor/filesystem/language/javascript/packagejson"
	"github.com/google/osv-scalibr/extractor/filesystem/language/php/composerlock"
	"github.com/google/osv-scalibr/extractor/filesystem/language/python/wheelegg"
	"github.com/google/osv-scalibr/extractor/filesystem/language/ruby/gemspec"
	"github.com/google/osv-scalibr/extractor/filesystem/language/rust/cargoauditable"
	"github.com/google/osv-scalibr/extractor/filesystem/language/rust/cargolock"
	"github.com/google/osv-scalibr/extractor/filesystem/os/apk"
	"github.com/google/osv-scalibr/extractor/filesystem/os/dpkg"
	"github.com/google/osv-scalibr/extractor/filesystem/os/rpm"
	scalibrfs "github.com/google/osv-scalibr/fs"
	"github.com/google/osv-scalibr/purl"
	"github.com/google/osv-scalibr/stats"
)

type constructor = func(*cpb.PluginConfig) (filesystem.Extractor, error)

var (
	ofKernel  = []constructor{cargolock.New}
	ofSystem  = []constructor{dpkg.New, apk.New}
	installed = slices.Concat(ofSystem, []constructor{
		rpm.New, gobinary.New, cargoauditable.New, packagejson.New, wheelegg.New,
		archive.New, gemspec.New, composerlock.New, depsjson.New, newRuntimes,
	})
)

// scan passes over a file that an extractor cannot parse, such as a package.json among a package's test data.
func scan(root *scalibrfs.ScanRoot, constructors []constructor) ([]*extractor.Package, error) {
	config := filesystem.Config{ScanRoots: []*scalibrfs.ScanRoot{root}, Stats: stats.NoopCollector{}}
	for _, construct := range constructors {
		made, err := construct(&cpb.PluginConfig{})
		if err != nil {
			return nil, err
		}
		config.Extractors = append(config.Extractors, made)
	}
	found, _, err := filesystem.Run(context.Background(), &config)
	for _, each := range found.Packages {
		if each.PURLType == purl.TypeGolang {
			nameAsGoDoes(each)
		}
	}
	return found.Packages, err
}

// nameAsGoDoes gives a module the name and version under which Go's vulnerability database has it.
func nameAsGoDoes(module *extractor.Package) {
	if module.Name == "go" {
		module.Name = "stdlib"
	}
	if module.Version != "" && unicode.IsDigit(rune(module.Version[0])) {
		module.Version = "v" + module.Version
	}
}
