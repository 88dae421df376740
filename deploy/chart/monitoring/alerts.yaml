# Each alert has a section in docs/runbook.md. `namespace` tells control planes apart.
groups:
  - name: federation
    rules:
      - alert: FederationNoLeader
        expr: |
          max by (namespace) (leader_election_master_status{job="federation-controller"}) == 0
          or absent(leader_election_master_status{job="federation-controller"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No replica of Federation is leading, so nothing propagates.
          description: Copies keep running. Read the logs of the Deployment federation-controller.

      - alert: FederationMemberDown
        expr: |
          min by (namespace, cluster) (kubefedcluster_total{job="federation-controller",state="ready"}) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Member {{ $labels.cluster }} is not ready.
          description: Its copies are left as they are. `federation doctor` gives the cause.

      - alert: FederationPropagationFailing
        expr: |
          sum by (namespace, cluster) (federation_copies{job="federation-controller",
            state=~".+Failed|.+TimedOut|.+NotServed|AlreadyExists|ManagedByOtherFederation"}) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} copies fail in {{ $labels.cluster }}."
          description: "`federation status -A` lists them."

      - alert: FederationPropagationSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, le) (
            rate(federation_propagation_delay_seconds_bucket{job="federation-controller"}[5m]))) > 30
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Some edits take {{ $value | humanizeDuration }} to reach a member.
          description: Look at the dashboard's longest queues, slowest API servers and CPU.

      - alert: FederationDeletionStuck
        expr: |
          max by (namespace) (federation_oldest_deletion_seconds{job="federation-controller"}) > 900
        labels:
          severity: warning
        annotations:
          summary: A federated resource has been deleting for {{ $value | humanizeDuration }}.
          description: "`federation doctor` names it, and the member that it waits for."

      - alert: FederationRemovalsHeld
        expr: |
          sum by (namespace, cluster) (federation_held_removals{job="federation-controller"}) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} removals from {{ $labels.cluster }} wait for approval."
          description: See their causes with `federation approve {{ $labels.cluster }} --dry-run`.

      - alert: FederationUpdateFight
        expr: |
          sum by (namespace, cluster) (
            increase(federation_field_conflicts_total{job="federation-controller"}[15m])) > 0
        for: 20m
        labels:
          severity: warning
        annotations:
          summary: Something in {{ $labels.cluster }} keeps changing a field that Federation sets.
          description: The resource's status names the field and its other manager.

      - record: cluster:federation_credentials_expiry:min
        expr: |
          min by (namespace, cluster) (
            federation_credentials_expiry_timestamp_seconds{job="federation-controller"})

      # A token is renewed at half its life. So one that has less left than it has already gone
      # unchanged is not being renewed, and a healthy short-lived one never matches.
      - alert: FederationCredentialsExpiring
        expr: |
          (cluster:federation_credentials_expiry:min
            == cluster:federation_credentials_expiry:min offset 7d)
            - time() < 7 * 86400
          or (cluster:federation_credentials_expiry:min
            == cluster:federation_credentials_expiry:min offset 6h)
            - time() < 6 * 3600
          or (cluster:federation_credentials_expiry:min
            == cluster:federation_credentials_expiry:min offset 4m)
            - time() < 4 * 60
        labels:
          severity: warning
        annotations:
          summary: The credentials for {{ $labels.cluster }} end in {{ $value | humanizeDuration }}.
          description: They are not being renewed. Replace them in the member's Secret.
