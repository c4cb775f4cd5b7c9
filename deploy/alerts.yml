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
        annotations: {summary: "The {{ $labels.dir }} disk of {{ $labels.instance }} has under 1 GiB free. A full one stops the server."}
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
