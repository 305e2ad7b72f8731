name: a command says that it is silent until it writes again
rules: [V8, V7]
window: {polls: 1, interval_ms: 1000}
programs:
  link: [{sleep: 2500}, {out: "linked\n"}, hang]
actors:
  agent:
    - drive: build
      stages: {silence_s: 2}
      waves: [[link, {wait: link}, {status: true}, {wait: link}, {status: true}]]
      expect:
        results:
          - {elapsed_s: 1, silent_s: null}
          - {elapsed_s: 2, silent_s: 2}
          - {status: "backlog: bg-1 build (run); bg-2 link (command, silent for 2 s)"}
          - {elapsed_s: 3, silent_s: null}
          - {status: "backlog: bg-1 build (run); bg-2 link (command)"}
