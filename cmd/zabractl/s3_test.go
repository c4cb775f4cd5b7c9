//go:build interop

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/zabra/zabra/internal/rig/ports"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// startS3 starts SeaweedFS on loopback with a bucket, and names it and its keys in the environment.
func startS3(t *testing.T, bucket string) *minio.Client {
	const key, secret, region = "zabra", "test-secret", "us-east-1"
	weed, err := exec.Command("../../.ci/install-seaweedfs").Output()
	must(t, err)
	if len(weed) == 0 {
		t.Skip("SeaweedFS needs micromamba to install it")
	}
	dir := t.TempDir()
	identities := fmt.Sprintf(`{"identities": [{"name": "zabra", "actions": ["Admin"], "credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, key, secret)
	args := []string{
		"server", "-dir", dir, "-ip", "127.0.0.1", "-ip.bind", "127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB", "64",
		"-master.raftHashicorp", "-master.electionTimeout", "1s", "-volume.max", "32", "-volume.minFreeSpace", "0",
		"-s3", "-s3.ip.bind", "127.0.0.1", "-s3.port.iceberg", "0", "-s3.config", save(t, "s3.json", identities),
		"-filer.localSocket", filepath.Join(dir, "f"), "-s3.localSocket", filepath.Join(dir, "s"),
	}
	var endpoint string
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		block, err := ports.Reserve()
		must(t, err)
		t.Cleanup(block.Release)
		args = append(args, fmt.Sprintf("-%s.port=%d", part, block.Port(0)), fmt.Sprintf("-%s.port.grpc=%d", part, block.Port(1)))
		endpoint = ports.Address(block.Port(0))
	}
	var log screen
	cmd := exec.Command(strings.TrimSpace(string(weed)), args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &log, []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	testbed.DieWithParent(cmd)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); t.Failed() {
			t.Log(&log)
		}
	})
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": "http://" + endpoint, "AWS_REGION": region, "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret, "AWS_SESSION_TOKEN": "",
	} {
		t.Setenv(name, value)
	}
	s3, err := minio.New(endpoint, &minio.Options{Creds: credentials.NewStaticV4(key, secret, ""), Region: region, MaxRetries: 1})
	must(t, err)
	must(t, testbed.Await(t.Context(), func() error { return s3.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}) }))
	return s3
}

func TestInteropBackupToS3(t *testing.T) {
	const bucket, place = "backups", "s3://backups/one/ensemble"
	s3, u := startS3(t, bucket), user{T: t, server: "unused"}
	testDisaster(t, place)

	u.fails("inspect --from s3://backups/one", exitFailure, "holds no snapshot")
	u.fails("inspect --from s3://missing", exitFailure, "does not exist")
	for object := range s3.ListObjectsIter(t.Context(), bucket, minio.ListObjectsOptions{Prefix: "one/ensemble/snapshot."}) {
		must(t, object.Err)
		_, err := s3.PutObject(t.Context(), bucket, object.Key, strings.NewReader("ZABRASNP"), 8, minio.PutObjectOptions{})
		must(t, err)
	}
	u.fails("restore --from "+place+" --data-dir "+t.TempDir(), exitFailure, "damaged data in "+place+"/snapshot.")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
	if _, stderr := u.run("inspect --from "+place, exitFailure); !strings.Contains(stderr, "signature") || strings.Contains(stderr, "wrong-secret") {
		t.Errorf("with a wrong key: %s", stderr)
	}
}
