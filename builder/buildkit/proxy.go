// Lets RUN steps use the machine's proxy without learning its login.

package main

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

var errBadProxy = errors.New("a proxy with a login must be written as http://USER:PASSWORD@HOST:PORT")

// proxyArguments gives the predefined ARGs of the Dockerfile reference, from this process's environment.
// A proxy with a login is replaced by a relay on the sandbox's loopback, which adds the login.
func proxyArguments() (map[string]string, error) {
	settings := httpproxy.FromEnvironment()
	values := map[string]string{"no_proxy": settings.NoProxy}
	for scheme, value := range map[string]string{"http": settings.HTTPProxy, "https": settings.HTTPSProxy} {
		if strings.Contains(value, "@") {
			only := httpproxy.Config{HTTPProxy: value}
			proxy, _ := only.ProxyFunc()(&url.URL{Scheme: "http", Host: "any"})
			var err error
			if value, err = startRelay(proxy); err != nil {
				return nil, err
			}
		}
		values[scheme+"_proxy"] = value
	}
	arguments := map[string]string{}
	for name, value := range values {
		if value != "" {
			arguments["build-arg:"+name], arguments["build-arg:"+strings.ToUpper(name)] = value, value
		}
	}
	return arguments, nil
}

// startRelay returns the relay's URL.
func startRelay(proxy *url.URL) (string, error) {
	if proxy == nil || proxy.User == nil || (proxy.Scheme != "http" && proxy.Scheme != "https") {
		return "", errBadProxy
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, proxy)
		}
	}()
	return "http://" + listener.Addr().String(), nil
}

func dialProxy(proxy *url.URL) (net.Conn, error) {
	port := proxy.Port()
	if port == "" {
		port = proxy.Scheme
	}
	address := net.JoinHostPort(proxy.Hostname(), port)
	if proxy.Scheme == "https" {
		return tls.Dial("tcp", address, nil)
	}
	return net.Dial("tcp", address)
}

// relay adds the login to each request of one connection, until one of them opens a tunnel.
func relay(client net.Conn, proxy *url.URL) {
	defer client.Close()
	upstream, err := dialProxy(proxy)
	if err != nil {
		return
	}
	password, _ := proxy.User.Password()
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password))
	go func() {
		defer upstream.Close()
		requests := bufio.NewReader(client)
		for {
			request, err := http.ReadRequest(requests)
			// A proxy may answer TRACE itself, with the request's own headers.
			if err != nil || request.Method == http.MethodTrace {
				return
			}
			request.Header.Set("Proxy-Authorization", login)
			if request.WriteProxy(upstream) != nil {
				return
			}
			if request.Method == http.MethodConnect {
				_, _ = io.Copy(upstream, requests)
				return
			}
		}
	}()
	_, _ = io.Copy(client, upstream)
}
