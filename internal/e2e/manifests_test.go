package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/tailrace-cdc/tailrace/internal/config"
)

const kubernetesDir = "../../deploy/kubernetes"

// manifests returns the documents that the kustomization lists.
func manifests(t *testing.T) (documents []string) {
	t.Helper()
	for _, file := range lookUp[[]string](t, readText(t, filepath.Join(kubernetesDir, "kustomization.yaml")), "$.resources") {
		documents = append(documents, strings.Split(readText(t, filepath.Join(kubernetesDir, file)), "\n---\n")...)
	}
	return documents
}

func lookUp[Value any](t *testing.T, document, path string) (value Value) {
	t.Helper()
	compiled, err := yaml.PathString(path)
	must(t, err)
	if err := compiled.Read(strings.NewReader(document), &value); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return value
}

func requireAlike(t *testing.T, what string, values ...any) {
	t.Helper()
	if slices.ContainsFunc(values, func(v any) bool { return fmt.Sprint(v) != fmt.Sprint(values[0]) }) {
		t.Errorf("%s: %v differ", what, values)
	}
}

func TestKubernetesManifestsFitTheirConfiguration(t *testing.T) {
	t.Parallel()
	byKind := map[string][]string{}
	for _, document := range manifests(t) {
		kind := lookUp[string](t, document, "$.kind")
		byKind[kind] = append(byKind[kind], document)
	}
	set, services := byKind["StatefulSet"][0], byKind["Service"]
	const container = "$.spec.template.spec.containers[0]."
	secrets := t.TempDir()
	for _, name := range []string{"api-token", "source-password", "target-password"} {
		must(t, os.WriteFile(filepath.Join(secrets, name), []byte(apiToken), 0o600))
	}
	mounts := lookUp[[]string](t, set, container+"volumeMounts[*].mountPath")
	requireAlike(t, "the variables", lookUp[[]string](t, set, container+"env[*].name"), []string{"POD_NAME", "POD_IP"})
	text := lookUp[map[string]string](t, byKind["ConfigMap"][0], "$.data")["tailrace.yaml"]
	cfg, err := config.Parse("tailrace.yaml", []byte(strings.NewReplacer("${POD_NAME}", "tailrace-0", "${POD_IP}", "2001:db8::1", mounts[1], secrets).Replace(text)))
	must(t, err)

	port := lookUp[int](t, set, container+"ports[0].containerPort")
	requireAlike(t, "the port", cfg.Listen+" "+cfg.Cluster.Advertise, fmt.Sprintf(":%d [2001:db8::1]:%[1]d", port))
	requireAlike(t, "the file", lookUp[[]string](t, set, container+"args")[2], mounts[0]+"/tailrace.yaml")
	requireAlike(t, "data-dir", filepath.Dir(cfg.DataDir), mounts[2])
	requireAlike(t, "the headless service", lookUp[string](t, set, "$.spec.serviceName"), lookUp[string](t, services[1], "$.metadata.name"))
	requireAlike(t, "the service's name", cfg.API.Hosts[0], lookUp[string](t, services[0], "$.metadata.name"))
	requireAlike(t, "the labels", lookUp[keys](t, set, "$.spec.template.metadata.labels"), lookUp[keys](t, services[0], "$.spec.selector"),
		lookUp[keys](t, services[1], "$.spec.selector"), lookUp[keys](t, byKind["PodDisruptionBudget"][0], "$.spec.selector.matchLabels"))
	for probe, path := range map[string]string{"startup": "/healthz", "liveness": "/healthz", "readiness": "/readyz"} {
		requireAlike(t, probe, lookUp[string](t, set, container+probe+"Probe.httpGet.path"), path)
	}
	size := func(path, unit string, shift int) int64 {
		n, err := strconv.ParseInt(strings.TrimSuffix(lookUp[string](t, set, path), unit), 10, 64)
		must(t, err)
		return n << shift
	}
	for _, kind := range []string{"requests", "limits"} {
		if memory := size(container+"resources."+kind+".memory", "Mi", 20); memory < cfg.MemoryQuota*3/2+64<<20 || memory > 2*cfg.MemoryQuota {
			t.Errorf("the memory %s of %d bytes do not match a quota of %d", kind, memory, cfg.MemoryQuota)
		}
	}
	if volume := size("$.spec.volumeClaimTemplates[0].spec.resources.requests.storage", "Gi", 30); cfg.DiskQuota == 0 || volume <= cfg.DiskQuota {
		t.Errorf("a volume of %d bytes does not hold a disk-quota of %d", volume, cfg.DiskQuota)
	}
}

func TestComposeNodesHaveValidConfigurations(t *testing.T) {
	t.Parallel()
	var compose struct {
		Services map[string]struct{ Environment keys }
	}
	must(t, yaml.Unmarshal([]byte(readText(t, "../../docker-compose.yml")), &compose))
	for _, name := range []string{"node-a", "node-b", "node-c"} {
		variables := strings.NewReplacer("${DEMO_NODE}", fmt.Sprint(compose.Services[name].Environment["DEMO_NODE"]), "${DEMO_TOKEN}", apiToken)
		cfg, err := config.Parse(name, []byte(variables.Replace(readText(t, "../../deploy/compose-cluster.yaml"))))
		must(t, err)
		requireAlike(t, "the address", cfg.Cluster.Advertise, name+":8300")
	}
}
