# Only for a playbook that runs before any stack has claimed the node. Another stack's node is still refused.
guard_accept_unclaimed: false
