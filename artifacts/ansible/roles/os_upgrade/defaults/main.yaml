os_upgrade_drain_seconds: 300
os_upgrade_peer_retries: 60
os_upgrade_pending: "{{ os_upgrade_plan.pending or os_upgrade_earlier.owed }}"
