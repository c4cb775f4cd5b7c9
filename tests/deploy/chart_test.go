//go:build interop && linux

package deploy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
)

var bitnamiChart = flag.String("bitnami-chart", "", "a copy of Bitnami's chart, to take over from in place of testdata/zookeeper")

const chart = "../../deploy/helm/zabra"

func oldClaims(t *testing.T, set, data, dataPath, log string, uid int) map[string]string {
	claims := map[string]string{}
	for i := range 3 {
		claims[fmt.Sprintf("%s-%s-%d", data, set, i)] = oldVolume(t, i+1, "data", dataPath, uid)
		claims[fmt.Sprintf("%s-%s-%d", log, set, i)] = oldVolume(t, i+1, "log", "", uid)
	}
	return claims
}

func awaitProbes(t *testing.T, set statefulSet, pods []*container) {
	t.Helper()
	if len(set.probes()) < 2 {
		t.Fatalf("the probes are %q", set.probes())
	}
	for _, pod := range pods {
		for _, command := range set.probes() {
			await(t, func() error { return pod.exec(command...).has(0) })
		}
	}
}

func TestInteropChart(t *testing.T) {
	asRoot(t)
	k := startCluster(t)
	for name, test := range map[string]func(*testing.T, *cluster){
		"takes over from Bitnami's": takeOverFromBitnami, "adopts the official image's volumes": adoptOfficialVolumes,
		"starts no ensemble beside its data": guardData, "reads values as Bitnami's": readValuesAsBitnami,
	} {
		t.Run(name, func(t *testing.T) {
			own := *k
			own.t = t
			test(t, &own)
		})
	}
}

func takeOverFromBitnami(t *testing.T, k *cluster) {
	const (
		name   = "app-zookeeper"
		values = "--set=replicaCount=3,dataLogDir=/log,auth.client.enabled=true,auth.client.serverUsers=alice,auth.client.clientUser=alice"
	)
	check(t, k.helm("install", "app", cmp.Or(*bitnamiChart, "testdata/zookeeper"), values,
		"--set=auth.client.serverPasswords=hunter2,auth.client.clientPassword=hunter2").has(0))
	if *bitnamiChart != "" { // Their chart, with no change but the image.
		set, pods := k.pods(name, oldClaims(t, name, "data", "data", "data-log", 1001))
		awaitProbes(t, set, pods)
		wantEnsemble(t, 1001, pods...)
	}

	check(t, k.helm("upgrade", "app", chart, "--set=logLevel=WARN").has(1, "ZOO_ENABLE_AUTH would change", "ZOO_DATA_LOG_DIR would change"))
	check(t, k.helm("upgrade", "app", chart, values, "--set=configuration=skipACL").has(1, "configuration"))
	check(t, k.helm("upgrade", "app", chart, values, "--set=auth.client.existingSecret="+name+"-client-auth").has(1, "would delete the secret"))
	check(t, k.helm("upgrade", "app", chart, values).has(1, "--replicas=0"))
	k.wantRefusal("app", []string{values, "--set=fullnameOverride=other"}, "the data of "+name)
	const (
		patch = `{"spec": {"template": {"spec": {"containers": [{"name": "zookeeper",
			"volumeMounts": [{"name": "data", "mountPath": "/opt/conf/zoo.cfg"%[1]s}],
			"env": [{"name": "JVMFLAGS", "valueFrom": {"secretKeyRef": {"name": "flags", "key": "flags"}}%[1]s}],
			"ports": [{"name": "client", "containerPort": 2181%[2]s}]}]}}}}`
		deleted = `, "$patch": "delete"`
	)
	check(t, k.call("PATCH", statefulSets+name, fmt.Sprintf(patch, "", deleted)).has(0))
	k.wantRefusal("app", []string{values}, "JVMFLAGS would change", "clientPort would be open", "/opt/conf/zoo.cfg would be lost")
	check(t, k.call("PATCH", statefulSets+name, fmt.Sprintf(patch, deleted, "")).has(0))
	check(t, k.call("PATCH", statefulSets+name+"/scale", `{"spec": {"replicas": 0}}`).has(0))
	check(t, k.helm("upgrade", "app", chart, values, "--force-conflicts",
		"--set=metrics.enabled=true,metrics.serviceMonitor.enabled=true,metrics.prometheusRule.enabled=true").has(0))
	check(t, k.call("GET", statefulSets+name, "").has(0, `"replicas": 3`))
	check(t, k.call("GET", "/apis/policy/v1/namespaces/default/poddisruptionbudgets/"+name, "").has(0, `"maxUnavailable": 1`))
	wantMonitoring(t, k, name)
	wantRestrictedPod(t, k, name)

	set, pods := k.pods(name, oldClaims(t, name, "data", "data", "data-log", 1001))
	awaitProbes(t, set, pods)
	wantEnsemble(t, 1001, pods...)
	pods[0].want("zkCli.sh get /private", 0, "for Alice")
	pods[0].want(anonymously+"get /open", 8)
	pods[0].want("curl -fs 192.0.2.2:9141/metrics", 0, "\nserving 1")
	pods[0].want("nc -z 192.0.2.2 8080", 1)

	// Without a quorum it is not ready, and must not be restarted.
	pods[1].stop(t)
	pods[2].stop(t)
	probes := set.Spec.Template.Spec.Containers[0]
	await(t, func() error { return pods[0].exec(probes.ReadinessProbe.Exec.Command...).has(1, "503") })
	check(t, pods[0].exec(probes.LivenessProbe.Exec.Command...).has(0))
}

// wantRefusal changes nothing, even if the chart lets it.
func (k *cluster) wantRefusal(release string, flags []string, causes ...string) {
	k.t.Helper()
	if err := k.helm(append([]string{"upgrade", "--install", "--dry-run=server", release, chart}, flags...)...).has(1, causes...); err != nil {
		k.t.Errorf("%q: %.400s", flags, err)
	}
}

func (k *cluster) createClaims(names ...string) {
	for _, name := range names {
		check(k.t, k.call("POST", core+"persistentvolumeclaims", fmt.Sprintf(
			`{"metadata": {"name": %q}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "8Gi"}}}}`, name)).has(0))
	}
}

// Blank members found an ensemble of their own, which is ready and empty.
func guardData(t *testing.T, k *cluster) {
	const name, one = "--set=fullnameOverride=lone", "--set=replicaCount=1"
	k.wantRefusal("lone", []string{name, one, "--set=persistence.layout=official"}, "no claim data-lone-0")
	k.createClaims("data-lone-0", "log-lone-0")
	k.wantRefusal("lone", []string{name}, "no claim data-lone-1", "log-lone-0 would be left out")
	all := []string{name, "--set=dataLogDir=/log,persistence.dataLogDir.claimName=log"}
	check(t, k.helm(append([]string{"install", "lone", chart, one}, all...)...).has(0))
	k.wantRefusal("lone", all, "from 1 to 3")
	check(t, k.helm(append([]string{"upgrade", "lone", chart, "--set=replicaCount=2"}, all...)...).has(0))
}

func readValuesAsBitnami(t *testing.T, k *cluster) {
	rendered := k.helm("template", "app", chart, "--set=service.headless.servicenameOverride=peers",
		"--set=global.imageRegistry=registry.example.internal,global.imagePullSecrets[0].name=first,image.pullSecrets[0]=second",
		"--set=global.defaultStorageClass=fast,podSecurityContext.enabled=false,containerSecurityContext.enabled=true")
	for _, want := range []string{
		"serviceName: app-zookeeper-peers", "image: registry.example.internal/zabra", `name: "first"`, `name: "second"`,
		`storageClassName: "fast"`, "securityContext: {}", `"drop":["ALL"]},"readOnlyRootFilesystem"`,
	} {
		if err := rendered.has(0, want); err != nil {
			t.Errorf("%.200s", err)
		}
	}
}

func wantMonitoring(t *testing.T, k *cluster, name string) {
	const monitoring, job = "/apis/monitoring.coreos.com/v1/namespaces/default/", "zabra/default/app-zookeeper"
	check(t, k.call("GET", monitoring+"servicemonitors/"+name, "").has(0, job, "http-metrics"))
	check(t, k.call("GET", core+"services?labelSelector=app.kubernetes.io/component=metrics", "").has(0, "http-metrics"))
	var rule struct{ Spec json.RawMessage }
	k.get(monitoring+"prometheusrules/"+name, &rule)
	alerts, err := os.ReadFile("../../deploy/alerts.yml")
	check(t, err)
	count := bytes.Count(alerts, []byte("- alert:"))
	check(t, run("promtool", "check", "rules", directory(t, map[string]string{"rules": string(rule.Spec)})+"/rules").has(0, fmt.Sprintf(" %d rules found", count)))
	if bytes.Count(rule.Spec, []byte(job)) < count {
		t.Errorf("not every rule is for this release alone: %s", rule.Spec)
	}
}

// wantRestrictedPod offers the pod to a namespace with the strictest of the Pod Security Standards.
func wantRestrictedPod(t *testing.T, k *cluster, name string) {
	var set struct {
		Spec struct{ Template struct{ Spec map[string]any } }
	}
	k.get(statefulSets+name, &set)
	pod := set.Spec.Template.Spec
	for _, claim := range []string{"data", "data-log"} {
		pod["volumes"] = append(pod["volumes"].([]any), map[string]any{"name": claim, "persistentVolumeClaim": map[string]string{"claimName": claim}})
	}
	spec, err := json.Marshal(pod)
	check(t, errors.Join(err,
		k.call("POST", "/api/v1/namespaces", `{"metadata": {"name": "strict", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`).has(0),
		k.call("POST", "/api/v1/namespaces/strict/pods", fmt.Sprintf(`{"metadata": {"name": "pod"}, "spec": %s}`, spec)).has(0)))
}

func adoptOfficialVolumes(t *testing.T, k *cluster) {
	ca := tlstest.NewAuthority("ca")
	var hosts []string
	for i := range 3 {
		hosts = append(hosts, fmt.Sprintf("zk-%d.zk-hs.default.svc.cluster.local", i))
	}
	own := ca.Issue("member", append(hosts, "localhost")...)
	secret, err := json.Marshal(map[string]string{
		"tls.key": strings.Replace(string(own.PEM()), string(own.CertPEM()), "", 1), "tls.crt": string(own.CertPEM()), "ca.crt": string(ca.CertPEM()),
	})
	check(t, err)
	check(t, k.call("POST", core+"secrets", fmt.Sprintf(`{"metadata": {"name": "certs"}, "stringData": %s}`, secret)).has(0))
	values := directory(t, map[string]string{"values": `
fullnameOverride: zk
service: {headless: {servicenameOverride: hs}}
podManagementPolicy: OrderedReady
extraEnvVars: [{name: http_proxy, value: "http://127.0.0.1:1"}]
dataLogDir: /datalog
persistence: {layout: official, claimName: datadir, dataLogDir: {claimName: logdir}}
podSecurityContext: {fsGroup: 1000}
containerSecurityContext: {runAsUser: 1000, runAsGroup: 1000}
maxSessionTimeout: 3600000
tls:
  client: {enabled: true, existingSecret: certs}
  quorum: {enabled: true, existingSecret: certs, auth: need}
auth:
  quorum: {enabled: true, serverUsers: peer, serverPasswords: hunter2, learnerUser: peer, learnerPassword: hunter2}
`}) + "/values"
	claims := oldClaims(t, "zk", "datadir", "", "logdir", 1000)
	k.createClaims(slices.Collect(maps.Keys(claims))...)
	check(t, k.helm("install", "zk", chart, "-f", values, "--set=minServerId=0").has(0))
	_, pods := k.pods("zk", claims)
	for _, pod := range pods {
		check(t, pod.wait(t).has(1, "set minServerId"))
	}

	check(t, k.helm("upgrade", "zk", chart, "-f", values).has(0))
	set, pods := k.pods("zk", claims)
	awaitProbes(t, set, pods)
	wantEnsemble(t, 1000, pods...)
	pods[0].want("zabractl --server "+hosts[1]+":3181 --trust-store /certs/client/ca.crt -Dzookeeper.ssl.trustStore.type=PEM get /open", 0, "from ZooKeeper")
	pods[0].want("echo | openssl s_client -connect 192.0.2.2:2888 || true", 0, "CN = member")

	// In order, a member that serves nobody holds up an update, but not the start of a later pod.
	ready := set.Spec.Template.Spec.Containers[0].ReadinessProbe.Exec.Command
	pods[1].await("http_proxy= zabractl drain --over 1s 2")
	await(t, func() error { return pods[1].exec(ready...).has(1, "503") })
	pods[2].stop(t)
	check(t, pods[1].exec(ready...).has(0))
}
