# Every setting of spamd, at its default. Copy this file to /etc/spamd-filter/spamd.yaml and
# change what you need; whatever you leave out keeps its default. Relative paths start from this
# file's folder. SIGHUP applies a change, and the next `spamd train` applies one under `training`.

# The folder for the samples and the model. With no configuration file at all, it is
# $XDG_STATE_HOME/spamd-filter, or ~/.local/state/spamd-filter. Takes a path.
state_dir: /var/lib/spamd-filter

# How many processes score mail. With auto, one for each core that spamd may use. Takes auto, or
# a whole number from 1 to 256. A change needs a restart.
workers: auto

# How long SIGTERM waits for messages in flight. Takes a number of seconds above 0.
stop_timeout: 30

listen:
  # Where the milter listens. Takes host:port (without Postfix's inet:) or unix:/path. A change
  # needs a restart.
  milter: 127.0.0.1:7830

milter:
  # The group of a unix socket, whose mode is 0660. Name one that the postfix user is in. With
  # null, the socket gets the group that any new file there would. Takes a group name or null. A
  # change needs a restart.
  socket_group: null

  # Close a connection that has been silent this long. Postfix sends nothing while a client
  # uploads, so keep it above an hour. Takes a number of seconds above 0.
  idle_timeout: 7200

thresholds:
  # Mail with at least this probability is marked as spam. Takes a number from 0 to 1.
  tag: 0.95

  # Mail with at least this probability is refused. With null, none is. Look at the
  # probabilities of your own ham before you choose a value. Takes a number from 0 to 1, or null
  # for never.
  reject: null

reject:
  # What happens at thresholds.reject: refuse the mail in the SMTP dialogue, or accept it into
  # Postfix's hold queue. Takes refuse or quarantine.
  action: refuse

  # The SMTP reply to refused mail. Takes one line of printable ASCII: a 4xx or 5xx code, an
  # optional enhanced code of the same class, and text of up to 400 characters that starts with
  # no digit.
  reply: 550 5.7.1 Message refused as spam

exempt:
  # Pass mail unscored if its sender has logged in with SASL. Takes true or false.
  authenticated: true

headers:
  # Also write X-Spam-Flag and X-Spam-Status, and remove incoming copies of them, for rules that
  # were written for SpamAssassin. Takes true or false.
  spamassassin: false

scan:
  # A message with a longer body is scored on its beginning. Takes a whole number of MiB from 1
  # to 1024.
  limit_mib: 64

  # Scoring that takes more processor time than this is a fault. Takes a number of seconds above
  # 0.
  timeout: 10

  # If scoring fails, pass the mail marked as unscored, or answer 451 so that the sender tries
  # again. With no model, mail always passes. Takes accept or tempfail.
  on_fault: accept

training:
  # The kind of model that `spamd train` makes. naive-bayes is the textbook filter: it makes
  # more errors, and its probabilities are nearly always 0 or 1. Takes weighted or naive-bayes.
  classifier: weighted

  # Folders, Maildirs or mboxes that every `spamd train` reads as spam. Shell-style wildcards
  # work. Takes a list of paths.
  spam: []

  # The same, for ham. Takes a list of paths.
  ham: []

  # No model is published until there are this many spam and this many ham. Takes a whole
  # number, 1 or more.
  min_samples: 50

  # Headers that your own servers or an earlier filter add, besides the common ones that are
  # always ignored. Shell-style wildcards work. Takes a list of up to 200 header names, without
  # colons.
  ignore_headers: []

  # The same, for text that is put into subjects. Tags such as [SPAM] and ***SPAM*** are always
  # ignored. Takes a list of up to 50 texts, each in quotes.
  ignore_subject_tags: []

  naive_bayes:
    # Count every occurrence of a word, or each word once a message. Takes multinomial or
    # presence.
    counting: multinomial

    # Added to every count; 1 is Laplace's rule. Takes a number, 0 or more.
    smoothing: 1.0

    # The probability of spam before any word is read: the share of spam among the samples, or a
    # fixed number. Takes learnt, or a number between 0 and 1.
    prior: learnt

    # Multiply the evidence of all known words, or take only the most spam-like one. Takes
    # product or strongest-word.
    combining: product
