name: three unlike builds
window: {polls: 2, interval_ms: 20}
programs:
  build: [{sleep: 10}, {out: ok}]
  lint: [{sleep: 10}, {err: bad}, {exit: 1}]
  test: [{out: begun}, {sleep: 10}, {out: passed}]
actors:
  alice: [{run: build, scope: lab/a}]
  bob: [{run: lint, scope: lab/b}]
  carol: [{run: test, scope: shop}]
  operator: [{sleep: 10}, {halt: /}]
