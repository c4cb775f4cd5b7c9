package admin

func flag(name string, set bool, help string) metric {
	if set {
		return gauge(name, 1, help)
	}
	return gauge(name, 0, help)
}

func roomMetrics(v *view) []metric {
	all := []metric{
		gauge("tree_memory_bytes", v.TreeBytes, "An estimate of the memory that the tree holds."),
		flag("disk_full", v.DiskFull, "1 while this server can make no more room on its disk."),
		flag("refusing_writes", v.RefusingWrites, "1 while all writes but deletes are refused, for want of disk."),
	}
	if v.TreeLimit > 0 {
		all = append(all, gauge("tree_memory_limit_bytes", v.TreeLimit, "The most that this server's memory limit allows of that."))
	}
	if v.Leading {
		all = append(all, flag("refusing_growth", v.RefusingGrowth, "1 while writes that grow the tree are refused, for want of memory."))
	}
	return all
}
