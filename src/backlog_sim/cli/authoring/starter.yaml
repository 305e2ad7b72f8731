# A scenario says what some threads ask of the table, and what their commands do.
# It is played in every order in which those things can happen.
#
#   backlog-sim run example.backlog.yaml        play it (so does pytest, for any *.backlog.yaml)
#   backlog-sim outcomes example.backlog.yaml   list the ways in which it can end
#   backlog-sim run --update example.backlog.yaml   write `expect` and `outcomes` for you

name: a halt either comes before a command or stops it
rules: [H1, H3]   # the rules that it shows; `backlog-sim explain` lists them all

# A caller waits 3 x 20 ms for its command, which then runs on in the background.
# Time is virtual. A short window keeps the search small.
window: {polls: 3, interval_ms: 20}

# Fake programs. Their steps include out, err, sleep, exit and hang.
programs:
  server:
    - out: "listening\n"
    - hang

# Each actor is a thread. These two start together, so they race.
actors:
  alice:
    - run: server
      scope: lab/room1
      as: verdict   # the result depends on the order, so name it for `outcomes`
  operator:
    - halt: lab     # kills all that runs under lab, and counts it
      as: reached

# Every order has to match exactly one entry, and every entry has to be reached.
outcomes:
  - {reached: 0, verdict: {outcome: backgrounded}}   # the halt came first
  - {reached: 1, verdict: {outcome: signalled}}      # the command came first

# These steps follow once the actors are done. `expect` has to hold in every order.
finally:
  - release: alice
  - alive: server
    expect: 0
