package scenario

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/zabra/zabra/benchmarks/internal/raw"
	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
	"github.com/zabra/zabra/internal/rig/testbed"
)

func withSetting(key string, value any) testbed.Options {
	return testbed.Options{Settings: map[string]string{key: fmt.Sprint(value)}}
}

// threeLoads measures the three standard loads on one server.
func (t *trial) threeLoads(c *contender) error {
	return errors.Join(
		t.rate(c, pipelinedReads, shape(16, 64, 0), t.Round/2),
		t.rate(c, unpipelinedReads, shape(64, 1, 0), t.Round/2),
		t.rate(c, pipelinedWrites, shape(16, 64, 100), t.Round/2))
}

func (t *trial) loneWrites(c *contender) error {
	result, err := t.load(c, shape(1, 1, 100), t.Round/8)
	if err == nil {
		t.recordTime(c.Subject, loneWriteTime, result.Percentile(50))
	}
	return err
}

func transports(t *trial) {
	contenders := append(t.contenders(netpoll), t.contenders(standardNet)...)
	options := func(c *contender) testbed.Options { return withSetting("zabra.transport", c.Variant) }
	t.each(contenders, func(c *contender) error {
		return t.prepare(c, &stage{options: options(c), nodes: usualNodes, warmUp: standalone.warmUp})
	})
	t.alternate(contenders, t.threeLoads)
	t.alternate(contenders, func(c *contender) error { return t.idleMemory(c, options(c)) })
}

func persistence(t *trial) {
	contenders := t.contenders("defaults")
	options := map[*contender]testbed.Options{}
	for _, variant := range []string{
		"forceSync=no",
		"flushDelay=1", "flushDelay=5", "flushDelay=5 maxBatchSize=100",
		"preAllocSize=1024", "preAllocSize=262144",
		"zabra.smallBatch=0", "snapCount=10000", "snapCount=10000000", "snapSizeLimitInKb=4096",
		"zabra.zstdLevel=3", "zabra.zstdLevel=19",
	} {
		c, settings := t.contenders(variant)[0], map[string]string{}
		for setting := range strings.FieldsSeq(variant) {
			key, value, _ := strings.Cut(setting, "=")
			settings[key] = value
		}
		contenders, options[c] = append(contenders, c), testbed.Options{Settings: settings}
	}
	t.each(contenders, func(c *contender) error {
		return t.prepare(c, &stage{options: options[c], nodes: 100_000, warmUp: 200 * time.Millisecond})
	})
	t.alternate(contenders, func(c *contender) error {
		if err := t.loneWrites(c); err != nil {
			return err
		}
		result, err := t.load(c, shape(16, 64, 100), t.Round/2)
		if err == nil {
			t.record(c.Subject, pipelinedWrites, result.PerSecond())
			t.recordTime(c.Subject, p99, result.Percentile(99))
		}
		return err
	})
}

func costOfTLS(t *trial) {
	plain, secure := t.contenders("plain")[0], t.contenders("TLS")[0]
	t.each([]*contender{plain}, func(c *contender) (err error) {
		if secure.servers, err = t.startWithTLS(c); err != nil {
			return err
		}
		if c.data, err = t.fill(c, usualNodes, perParent); err != nil {
			return err
		}
		secure.data = c.data
		return errors.Join(t.warm(plain, standalone.warmUp/2), t.warm(secure, standalone.warmUp/2))
	})
	secure.failed = plain.failed
	t.alternate([]*contender{plain, secure}, func(c *contender) error {
		if err := errors.Join(t.threeLoads(c), t.loneWrites(c)); err != nil {
			return err
		}
		began := time.Now()
		sessions, err := c.servers.OpenMany(t.ctx, scaled(t, 500))
		if err == nil {
			t.record(c.Subject, perSecond("sessions opened"), float64(len(sessions))/time.Since(began).Seconds())
		}
		raw.EndAll(sessions)
		return err
	})
}

// startWithTLS starts a server that has a secure port too, and says how to reach that.
func (t *trial) startWithTLS(c *contender) (secure raw.Servers, err error) {
	const loopback = "127.0.0.1"
	if err := t.reserve(c, testbed.Options{}); err != nil {
		return secure, err
	}
	server := c.members()[0]
	authority := tlstest.NewAuthority("benchmark")
	identity := authority.Issue("benchmark", loopback)
	keys, trust := filepath.Join(server.Dir, "keys.pem"), filepath.Join(server.Dir, "trust.pem")
	if err := errors.Join(
		os.MkdirAll(server.Dir, 0o700),
		os.WriteFile(keys, identity.PEM(), 0o600),
		os.WriteFile(trust, authority.CertPEM(), 0o600)); err != nil {
		return secure, err
	}
	cfg := server.Options.Settings
	cfg["secureClientPort"], cfg["secureClientPortAddress"] = fmt.Sprint(server.SparePort), loopback
	cfg["ssl.keyStore.location"], cfg["ssl.trustStore.location"] = keys, trust
	if c.kind == testbed.ZooKeeper {
		cfg["serverCnxnFactory"] = "org.apache.zookeeper.server.NettyServerCnxnFactory"
	}
	secure = raw.At(fmt.Sprint(loopback, ":", server.SparePort))
	secure.TLS = &tls.Config{RootCAs: authority.Pool(), Certificates: identity.TLS()}
	return secure, t.launch(c.voters())
}
