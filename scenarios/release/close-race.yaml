name: a command that races a close is refused or cleans up after itself
rules: [R5]
window: {polls: 2, interval_ms: 20}
programs:
  server: [hang]
actors:
  alice:
    - run: server
      as: verdict
  host:
    - close
finally:
  - alive: server
    expect: 0
  - scratch:
    expect: 0
  - standing: /
    expect: []
outcomes:
  - {verdict: {error: E_STORAGE_FATAL}}
  - {verdict: {why: left_the_table}}
