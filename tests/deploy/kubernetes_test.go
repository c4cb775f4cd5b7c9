//go:build interop && linux

package deploy

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// cluster is an API server on a network of its own. It has no controllers and no nodes: startPod does their work.
type cluster struct {
	t           *testing.T
	dir, bin    string
	inNamespace []string
}

const apiServer = "https://127.0.0.1:6443"

func startCluster(t *testing.T) *cluster {
	bin := tool(t, "kubernetes/bin")
	if notice := installTools().stderr; strings.Contains(notice, "without micromamba") {
		t.Skip(notice)
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	k := &cluster{t: t, bin: bin, inNamespace: []string{"nsenter", "-n", "-t", network(t, "api")[0].holder.pid(), "env", "-i"}}
	k.dir = directory(t, map[string]string{
		"key":    string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		"tokens": "token,admin,admin,system:masters",
	})
	launch(t, 0, k.line(bin+"/etcd", "--data-dir", k.dir+"/etcd", "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls=http://127.0.0.1:2379", "--advertise-client-urls=http://127.0.0.1:2379")...)
	launch(t, 0, k.line(bin+"/kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir="+k.dir,
		"--advertise-address=192.0.2.1", "--service-cluster-ip-range=10.0.0.0/24", "--token-auth-file="+k.dir+"/tokens",
		"--service-account-issuer=test", "--service-account-key-file="+k.dir+"/key", "--service-account-signing-key-file="+k.dir+"/key",
		"--disable-admission-plugins=ServiceAccount")...)
	// It answers before it can give a service an address.
	for _, path := range []string{"/readyz", core + "services/kubernetes"} {
		await(t, func() error { return k.call("GET", path, "").has(0) })
	}
	// Without their operator's schemas, these two are taken as they come.
	for _, kind := range []string{"ServiceMonitor", "PrometheusRule"} {
		plural := strings.ToLower(kind) + "s"
		check(t, k.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(`{
			"metadata": {"name": "%s.monitoring.coreos.com"},
			"spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"plural": %[1]q, "kind": %q}, "versions": [{
				"name": "v1", "served": true, "storage": true,
				"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, plural, kind)).has(0))
		await(t, func() error { return k.call("GET", "/apis/monitoring.coreos.com/v1/"+plural, "").has(0) })
	}
	return k
}

func (k *cluster) line(words ...string) []string { return slices.Concat(k.inNamespace, words) }

func (k *cluster) call(method, path, body string) outcome {
	kind := map[bool]string{false: "json", true: "strategic-merge-patch+json"}[method == "PATCH"]
	return run(k.line("curl", "-sSk", "--fail-with-body", "-X", method, "-H", "Authorization: Bearer token",
		"-H", "Content-Type: application/"+kind, "--data-binary", body, apiServer+path)...)
}

func (k *cluster) get(path string, into any) {
	k.t.Helper()
	o := k.call("GET", path, "")
	check(k.t, o.has(0))
	check(k.t, json.Unmarshal([]byte(o.stdout), into))
}

func (k *cluster) helm(args ...string) outcome {
	return run(append(k.line("HOME="+k.dir, k.bin+"/helm", "--kube-apiserver", apiServer, "--kube-token=token", "--kube-insecure-skip-tls-verify"), args...)...)
}

const (
	statefulSets = "/apis/apps/v1/namespaces/default/statefulsets/"
	core         = "/api/v1/namespaces/default/"
)

type probe struct{ Exec struct{ Command []string } }

type statefulSet struct {
	Spec struct {
		ServiceName string
		Template    struct {
			Spec struct {
				Containers []struct {
					Command                                     []string
					Env                                         []struct{ Name, Value string }
					StartupProbe, LivenessProbe, ReadinessProbe probe
					VolumeMounts                                []struct{ Name, MountPath, SubPath string }
					SecurityContext                             struct {
						RunAsUser, RunAsGroup  int
						ReadOnlyRootFilesystem bool
					}
				}
				Volumes []struct {
					Name      string
					Secret    struct{ SecretName string }
					ConfigMap struct{ Name string }
					Projected struct {
						Sources []struct{ Secret struct{ Name string } }
					}
				}
			}
		}
	}
}

// pods runs the StatefulSet's first three as the API server has it, on claims that must be there.
func (k *cluster) pods(name string, claims map[string]string) (set statefulSet, pods []*container) {
	t := k.t
	k.get(statefulSets+name, &set)
	var names []string
	for i := range 3 {
		names = append(names, fmt.Sprintf("%s-%d.%s.default.svc.cluster.local", name, i, set.Spec.ServiceName))
	}
	spec := set.Spec.Template.Spec.Containers[0]
	for i, h := range network(t, names...) {
		pod, user := fmt.Sprint(name, "-", i), spec.SecurityContext
		o := options{command: spec.Command, uid: user.RunAsUser, gid: user.RunAsGroup, readOnly: user.ReadOnlyRootFilesystem, volumes: map[string]string{}}
		for _, variable := range spec.Env {
			o.env = append(o.env, variable.Name+"="+variable.Value)
		}
		o.env = append(o.env, "POD_NAME="+pod)
		volumes := k.volumesOf(set)
		for _, mount := range spec.VolumeMounts {
			source, found := volumes[mount.Name]
			if !found {
				if source, found = claims[mount.Name+"-"+pod]; !found {
					t.Fatalf("%s wants a new claim for %s", pod, mount.Name)
				}
			}
			source = filepath.Join(source, mount.SubPath)
			must(t, "sh", "-ec", `[ -e "$0" ] || mkdir "$0"; chgrp -R "$1" "$0"; chmod -R g+rwX "$0"`, source, fmt.Sprint(o.gid)) // fsGroup
			o.volumes[mount.MountPath] = source
		}
		pods = append(pods, h.run(t, o))
	}
	return set, pods
}

func (k *cluster) volumesOf(set statefulSet) map[string]string {
	volumes := map[string]string{}
	for _, volume := range set.Spec.Template.Spec.Volumes {
		files, secrets := map[string]string{}, []string{volume.Secret.SecretName}
		for _, source := range volume.Projected.Sources {
			secrets = append(secrets, source.Secret.Name)
		}
		for _, name := range slices.DeleteFunc(secrets, func(name string) bool { return name == "" }) {
			var secret struct{ Data map[string][]byte }
			k.get(core+"secrets/"+name, &secret)
			for key, value := range secret.Data {
				files[key] = string(value)
			}
		}
		if name := volume.ConfigMap.Name; name != "" {
			var configMap struct{ Data map[string]string }
			k.get(core+"configmaps/"+name, &configMap)
			maps.Copy(files, configMap.Data)
		}
		volumes[volume.Name] = directory(k.t, files)
	}
	return volumes
}

func (s statefulSet) probes() (all [][]string) {
	c := s.Spec.Template.Spec.Containers[0]
	for _, p := range []probe{c.StartupProbe, c.LivenessProbe, c.ReadinessProbe} {
		if p.Exec.Command != nil {
			all = append(all, p.Exec.Command)
		}
	}
	return all
}
