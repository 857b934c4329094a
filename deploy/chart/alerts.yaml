groups:
  - name: linode-ccm
    rules:
      - alert: LinodeCCMDown
        expr: absent(up{job="JOB"} == 1)
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "No pod of JOB answers, so Nodes and NodeBalancers are not kept current."}
      - alert: LinodeTokenRefused
        expr: mooring_linode_token_valid{job="JOB"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The Linode API refuses the token of JOB. Replace it in its Secret."}
      - alert: LinodeNodeExistenceUnknown
        expr: mooring_node_existence_unknown{job="JOB"} > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Node {{ $labels.node }} is NotReady, and its Linode is neither seen nor proven gone ({{ $labels.reason }})."}
      - alert: LinodeServiceOutOfSync
        expr: mooring_service_out_of_sync{job="JOB"} > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The NodeBalancer of {{ $labels.namespace }}/{{ $labels.service }} does not match it ({{ $labels.reason }})."}
      - alert: LinodeCertificateExpiring
        expr: mooring_tls_certificate_expiry_timestamp_seconds{job="JOB"} - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The certificate in {{ $labels.namespace }}/{{ $labels.secret }} expires within a week."}
