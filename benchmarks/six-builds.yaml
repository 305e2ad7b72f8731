name: three agents with two builds each, and a halt
window: {polls: 2, interval_ms: 20}
search: {preemptions: 2}
programs: {build: [{sleep: 10}, {out: ok}]}
actors:
  alice: [{run: build}, {run: build}]
  bob: [{run: build}, {run: build}]
  carol: [{run: build}, {run: build}]
  operator: [{sleep: 10}, {halt: /}]
