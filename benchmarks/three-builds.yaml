name: three builds
window: {polls: 2, interval_ms: 20}
programs: {build: [{sleep: 10}, {out: ok}]}
actors: {alice: [{run: build}], bob: [{run: build}], carol: [{run: build}], operator: [{sleep: 10}, {halt: /}]}
