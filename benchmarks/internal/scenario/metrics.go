package scenario

import "github.com/zabra/zabra/benchmarks/internal/results"

func perSecond(name string) results.Metric {
	return results.Metric{Name: name, Unit: results.PerSecond}
}
func duration(name string) results.Metric {
	return results.Metric{Name: name, Unit: results.Microseconds}
}
func size(name string) results.Metric { return results.Metric{Name: name, Unit: results.Bytes} }

// at places a metric at a percentage on a chart.
func at(metric results.Metric, percent float64) results.Metric {
	metric.At = percent
	return metric
}

// The metrics that a target or a chart refers to, or several scenarios share.
var (
	throughput       = perSecond("throughput")
	pipelinedReads   = perSecond("reads, 16 × 64")
	unpipelinedReads = perSecond("reads, 64 × 1")
	pipelinedWrites  = perSecond("writes, 16 × 64")
	offered          = perSecond("throughput at {}% of capacity")
	byWriteShare     = perSecond("throughput with {}% writes")
	handOffs         = perSecond("hand-offs")

	median        = duration("median latency")
	p99           = duration("p99 latency")
	p99AtShare    = duration("p99 latency at {}% of capacity")
	byPercentile  = duration("p{} latency")
	loneWriteTime = duration("a lone write")
	lastEvent     = duration("time to the last event")
	openTime      = duration("time to open")
	createTime    = duration("time to create")
	listTime      = duration("time to list")
	deleteTime    = duration("time to delete")
	watchTime     = duration("time to set")
	fireTime      = duration("time to fire")
	useTime       = duration("time to use the deepest")
	restartTime   = duration("time to restart")
	longestGap    = duration("longest gap")
	bystanderP99  = duration("bystander's p99 latency")

	p99AtEqualRate   = duration("p99 latency at {}% of ZooKeeper's capacity")
	lastListing      = duration("time until all have the new list")
	bystanderLongest = duration("bystander's longest delay")
	bystanderMedian  = duration("bystander's median latency")
	atLeader         = duration("a lone write at the leader")
	atFollower       = duration("a lone write at a follower")

	rss           = size("RSS")
	rssGrowth     = size("RSS growth")
	perConnection = size("RSS for each idle connection")

	elections = results.Metric{Name: "elections"}
)

// The variants that a target refers to.
const (
	aTenth, fullSize       = "a tenth", "full size"
	usualParent, oneParent = "parents of 1,000", "one parent"
	fewSessions            = "usual sessions"
	manySessions           = "10,000 sessions"
	noObserver, observed   = "no observer", "2 observers"
	netpoll, standardNet   = "netpoll", "net"
	writeFlood, readFlood  = "flood of writes", "replies never read"
	allRunning, oneStopped = "all running", "follower stopped"
)
