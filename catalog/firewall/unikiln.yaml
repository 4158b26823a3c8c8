description: A router between two networks, with a stateful firewall and no program.
rules: rules.nft
interfaces:
  - name: inside
    addresses: [10.0.2.15/24, "fd00:2::15/64"]
  - name: outside
    addresses: [10.0.3.15/24, "fd00:3::15/64"]
routes:
  - { to: default, via: 10.0.3.2 }
  - { to: default, via: "fd00:3::2" }
