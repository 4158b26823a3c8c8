// How each registry is reached.

package main

import (
	"os"
	"path/filepath"

	"github.com/containerd/containerd/v2/core/remotes/docker"
	"github.com/moby/buildkit/util/resolver"
	"github.com/moby/buildkit/util/resolver/config"
)

// certificates has a folder for each registry with its own authority, as in containers-certs.d(5).
const certificates = "/etc/containers/certs.d"

func settingsFor(host string) config.RegistryConfig {
	var settings config.RegistryConfig
	// As in Docker, a registry on loopback may use any certificate, or no TLS at all.
	if isLoopback, _ := docker.MatchLocalhost(host); isLoopback {
		settings.Insecure, settings.PlainHTTP = &isLoopback, &isLoopback
	}
	folder := filepath.Join(certificates, host)
	if _, err := os.Stat(folder); err == nil {
		settings.TLSConfigDir = []string{folder}
	}
	return settings
}

func registryHosts(mirror string) docker.RegistryHosts {
	return func(host string) ([]docker.RegistryHost, error) {
		settings := settingsFor(host)
		if host == "docker.io" && mirror != "" {
			settings.Mirrors = []string{mirror}
		}
		all := map[string]config.RegistryConfig{mirror: settingsFor(mirror)}
		all[host] = settings
		return resolver.NewRegistryConfig(all)(host)
	}
}
