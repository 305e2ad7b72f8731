name: a halt kills a command's whole tree, and no process of another command
rules: [H5]
window: {polls: 1, interval_ms: 20}
programs:
  make: [{child: cc}, hang]
  cc: [{child: ld}, hang]
  ld: [{on_term: ignore}, hang]
  bystander: [hang]
actors:
  alice:
    - run: make
      scope: lab
    - run: bystander
      scope: shop
    - run: bystander
      scope: shop
      owner: bob
    - processes:
      expect: {alice: 4, bob: 1}
    - halt: lab
      expect: 1
    - settle
    - alive: cc
      expect: 0
    - alive: ld
      expect: 0
    - processes:
      expect: {alice: 1, bob: 1}
