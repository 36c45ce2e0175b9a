//go:build soak

package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tailrace-cdc/tailrace/internal/config"
	"github.com/tailrace-cdc/tailrace/internal/testenv"
)

// A real API server checks every field, and a namespace that demands the restricted profile checks the pods' rights.
func TestKubernetesAcceptsTheManifests(t *testing.T) {
	post := startAPIServer(t)
	post("/api/v1/namespaces", `{apiVersion: v1, kind: Namespace, metadata: {name: cdc, labels: {pod-security.kubernetes.io/warn: restricted}}}`)
	for _, document := range manifests(t) {
		group := "/apis/" + lookUp[string](t, document, "$.apiVersion")
		post(strings.Replace(group, "/apis/v1", "/api/v1", 1)+"/namespaces/cdc/"+strings.ToLower(lookUp[string](t, document, "$.kind"))+"s", document)
	}
}

// startAPIServer returns a function that creates an object, and fails the test on a refusal or a warning.
func startAPIServer(t *testing.T) func(path, document string) {
	bin, err := testenv.CondaBin(t.Context(), "kubernetes-server", "kubernetes-server")
	must(t, err)
	dir := t.TempDir()
	files, err := testenv.NewCertificates(dir)
	must(t, err)
	port, err := testenv.FreePort()
	must(t, err)
	tokens := filepath.Join(dir, "tokens")
	must(t, os.WriteFile(tokens, []byte(apiToken+",admin,1,system:masters\n"), 0o600))
	cmd := exec.Command(filepath.Join(bin, "kube-apiserver"), "--etcd-servers=http://"+ownEtcd(t, testenv.EtcdOptions{}).Addrs()[0],
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", fmt.Sprint("--secure-port=", port),
		"--tls-cert-file="+files.ServerCert, "--tls-private-key-file="+files.ServerKey, "--token-auth-file="+tokens,
		"--service-account-issuer=test", "--service-account-key-file="+files.ServerCert, "--service-account-signing-key-file="+files.ServerKey,
		"--service-cluster-ip-range=192.0.2.0/24")
	var log strings.Builder
	cmd.Stderr = &log
	process, err := testenv.StartProcess(cmd)
	must(t, err)
	t.Cleanup(func() {
		if process.Kill(); t.Failed() {
			t.Log(log.String()[max(log.Len()-3000, 0):])
		}
	})
	authority, err := config.TLS{CA: files.CA}.Authorities()
	must(t, err)
	client := &apiClient{t, fmt.Sprint("https://127.0.0.1:", port), apiToken, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority}}}
	until(t, "the API server is ready", func() bool { return client.get("/readyz").status == http.StatusOK })
	t.Log(client.get("/version").body)
	return func(path, document string) {
		t.Helper()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, client.url+path+"?fieldValidation=Strict", strings.NewReader(document))
		must(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + apiToken}, "Content-Type": {"application/yaml"}}
		response, err := client.transport.RoundTrip(request)
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		if warnings := response.Header.Values("Warning"); response.StatusCode != http.StatusCreated || len(warnings) > 0 {
			t.Errorf("%s: %s, with the warnings %q: %s", path, response.Status, warnings, body)
		}
	}
}

func TestComposeAcceptsTheClusterProfile(t *testing.T) {
	bin, err := testenv.CondaBin(t.Context(), "docker-compose", "docker-compose")
	must(t, err)
	for profile, nodes := range map[string]int{"cluster": 3, "none": 0} {
		output, err := exec.Command(filepath.Join(bin, "docker-compose"), "-f", "../../docker-compose.yml", "--profile", profile, "config", "--services").CombinedOutput()
		if err != nil || strings.Count(string(output), "node-") != nodes {
			t.Errorf("profile %s: %v\n%s", profile, err, output)
		}
	}
}
