# Prometheus rules. They expect the members of an ensemble to share a job whose
# name starts with "zabra".
groups:
  - name: zabra
    rules:
      - alert: ZabraDown
        expr: up{job=~"zabra.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: ZabraNotServing
        expr: serving{job=~"zabra.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} serves no clients. Its /readyz says what it waits for."}
      - alert: ZabraDigestMismatch
        expr: increase(digest_mismatches_count{job=~"zabra.*"}[15m]) > 0
        labels: {severity: critical}
        annotations: {summary: "The tree of {{ $labels.instance }} differed from another member's."}
      - alert: ZabraVoterMissing
        expr: synced_followers{job=~"zabra.*"} + 1 < quorum_size
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Not every voter follows the leader, {{ $labels.instance }}."}
      - alert: ZabraFrequentElections
        expr: increase(looking_count{job=~"zabra.*"}[15m]) > 5
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} keeps losing its leader. Its log gives each cause."}
      - alert: ZabraFollowerLags
        expr: follower_lag_transactions{job=~"zabra.*"} > 100000
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Server {{ $labels.follower }} is far behind the leader."}
      - alert: ZabraStaleReads
        expr: lag_seconds{job=~"zabra.*"} > 3
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The tree of {{ $labels.instance }} is seconds behind the leader's. Check its link and its disk."}
      - alert: ZabraSlowFlushes
        expr: histogram_quantile(0.99, rate(flush_latency_seconds_bucket{job=~"zabra.*"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One flush in a hundred on {{ $labels.instance }} takes over 100 ms."}
      - alert: ZabraDiskLow
        expr: disk_free_bytes{job=~"zabra.*"} < 2^30
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.dir }} disk of {{ $labels.instance }} has under 1 GiB free."}
      - alert: ZabraDiskFull
        expr: disk_full{job=~"zabra.*"} == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} can make no more room on its disk. Its log has the remedy."}
      - alert: ZabraTreeNearsMemoryLimit
        expr: tree_memory_bytes{job=~"zabra.*"} / tree_memory_limit_bytes > 0.8
        labels: {severity: warning}
        annotations: {summary: "The tree fills over 80% of what the memory of {{ $labels.instance }} allows."}
      - alert: ZabraRefusesWrites
        expr: refusing_writes{job=~"zabra.*"} == 1 or refusing_growth{job=~"zabra.*"} == 1
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses writes, for want of disk or memory. The leader's log names the member."}
      - alert: ZabraRefusesConnections
        expr: increase(connection_rejected{job=~"zabra.*"}[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has too many connections. Its log names the client and the limit."}
      - alert: ZabraFileDescriptorsLow
        expr: open_file_descriptor_count{job=~"zabra.*"} / max_file_descriptor_count > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} uses over 80% of its file descriptors."}
      - alert: ZabraClientsDoNotRead
        expr: increase(output_closed_connections{job=~"zabra.*"}[5m]) > 0 or output_bytes{job=~"zabra.*"} / output_limit_bytes > 0.5
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} slows or closes clients that leave its output unread. Its log names those that it closes."}
