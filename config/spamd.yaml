# Every setting of spamd, at its default. Copy this file to /etc/spamd-filter/spamd.yaml and
# change what you need; whatever you leave out keeps its default. Relative paths start from this
# file's folder. SIGHUP applies a change, and the next `spamd train` applies one under `training`.

# The folder for the samples and the model. With no configuration file at all, it is
# $XDG_STATE_HOME/spamd-filter, or ~/.local/state/spamd-filter. Takes a path.
state_dir: /var/lib/spamd-filter

# How many processes score mail. With auto, one for each core that spamd may use. Takes auto, or
# a whole number from 1 to 256. A change needs a restart.
workers: auto

# How long SIGTERM waits for messages in flight, and for the milter's SMTP sessions. During a
# restart, new connections wait as long, so keep it under the 30 seconds that Postfix allows
# them. Takes a number of seconds above 0.
stop_timeout: 20

listen:
  # Where the milter listens. Only the listeners that this section names are opened. Takes
  # host:port (without Postfix's inet:), unix:/path or null. A change needs a restart.
  milter: 127.0.0.1:7830

  # Where the SMTP proxy listens, such as 127.0.0.1:10025. Takes host:port (without Postfix's
  # inet:), unix:/path or null. A change needs a restart.
  proxy: null

  # Where the clients of SpamAssassin's daemon are served. They expect 127.0.0.1:783. Takes
  # host:port (without Postfix's inet:), unix:/path or null. A change needs a restart.
  spamc: null

  # Where /metrics, /health and /ready are served by HTTP, such as 127.0.0.1:7831. Takes
  # host:port (without Postfix's inet:), unix:/path or null. A change needs a restart.
  metrics: null

milter:
  # Who may connect over TCP. With none named, loopback may, and the listener must be on
  # loopback too. Takes a list of up to 500 IP addresses, or networks by their first address,
  # such as 192.0.2.0/24.
  clients: []

  # The group of a unix socket, whose mode is 0660. Name one that the client's user is in. With
  # null, the socket gets the group that any new file there would. Takes a group name or null. A
  # change needs a restart.
  socket_group: null

  # Close a connection that has been silent this long. Postfix sends nothing while a client
  # uploads, so keep it above an hour. Takes a number of seconds above 0.
  idle_timeout: 7200

proxy:
  # The SMTP server that gets the mail. Takes host:port, such as 127.0.0.1:10026, or unix:/path.
  next_hop: 127.0.0.1:10026

  # after-queue is for Postfix's content_filter, and before-queue for its smtpd_proxy_filter.
  # Only before the queue is spam refused: after it, that would send a bounce to a forged
  # sender. Takes after-queue or before-queue.
  position: after-queue

  # Answer 451 if the next hop takes longer over a command or a message. Before the queue, keep
  # it well under Postfix's smtpd_proxy_timeout, which is 100. Takes a number of seconds above
  # 0.
  timeout: 60

  # Who may connect over TCP. With none named, loopback may, and the listener must be on
  # loopback too. Takes a list of up to 500 IP addresses, or networks by their first address,
  # such as 192.0.2.0/24.
  clients: []

  # The group of a unix socket, whose mode is 0660. Name one that the client's user is in. With
  # null, the socket gets the group that any new file there would. Takes a group name or null. A
  # change needs a restart.
  socket_group: null

  # Close a connection that has been silent this long. Takes a number of seconds above 0.
  idle_timeout: 3600

spamc:
  # Hand the mail of `spamc -L` to the next training run. Nothing authenticates it, so whoever
  # can connect can train the filter. Takes true or false.
  tell: false

  # Who may connect over TCP. With none named, loopback may, and the listener must be on
  # loopback too. Takes a list of up to 500 IP addresses, or networks by their first address,
  # such as 192.0.2.0/24.
  clients: []

  # The group of a unix socket, whose mode is 0660. Name one that the client's user is in. With
  # null, the socket gets the group that any new file there would. Takes a group name or null. A
  # change needs a restart.
  socket_group: null

  # Close a connection that has been silent this long. Takes a number of seconds above 0.
  idle_timeout: 300

metrics:
  # Who may connect over TCP. With none named, loopback may, and the listener must be on
  # loopback too. Takes a list of up to 500 IP addresses, or networks by their first address,
  # such as 192.0.2.0/24.
  clients: []

  # The group of a unix socket, whose mode is 0660. Name one that the client's user is in. With
  # null, the socket gets the group that any new file there would. Takes a group name or null. A
  # change needs a restart.
  socket_group: null

  # Close a connection that has been silent this long. Takes a number of seconds above 0.
  idle_timeout: 10

thresholds:
  # Mail with at least this probability is marked as spam. Takes a number from 0 to 1.
  tag: 0.95

  # Mail with at least this probability is refused. With null, none is. Look at the
  # probabilities of your own ham before you choose a value. Takes a number from 0.9 to 1, or
  # null for never.
  reject: null

  # Reject thresholds of their own for some recipients. An address outranks its domain. Takes
  # lines such as "example.org: 0.999" or "sales@example.org: null", for never.
  reject_for: {}

reject:
  # What happens at thresholds.reject: refuse the mail in the SMTP dialogue, or accept it into
  # Postfix's hold queue, which only the milter can do. Takes refuse or quarantine.
  action: refuse

  # The SMTP reply to refused mail. Takes one line of printable ASCII: a 4xx or 5xx code, an
  # optional enhanced code of the same class, and text of up to 400 characters that starts with
  # no digit.
  reply: 550 5.7.1 Message refused as spam

exempt:
  # Pass mail unscored if its sender has logged in with SASL. Only the milter is told that.
  # Takes true or false.
  authenticated: true

  # Pass mail unscored if it was submitted with sendmail(1). Takes true or false.
  local: true

  # Mail that is only for these passes unscored, and no mail for them is refused. Takes a list
  # of mail addresses or domains, with no wildcards.
  recipients: []

  # Mail from these clients passes unscored. Takes a list of IP addresses, or networks by their
  # first address, such as 192.0.2.0/24.
  networks: []

  # Mail from these addresses or domains passes unscored, if one of the proofs that you give
  # holds: it comes from that network, or your own Authentication-Results show that pass. Takes
  # lines such as "billing@example.com: [192.0.2.0/24]" or "example.net: [dmarc]": anybody can
  # forge a sender, so each needs networks, dmarc, dkim or spf.
  senders: {}

headers:
  # Also write X-Spam-Flag and X-Spam-Status, and remove incoming copies of them, for rules that
  # were written for SpamAssassin. spamc clients always get them. Takes true or false.
  spamassassin: false

  # Put this before the subject of spam. It breaks the message's DKIM signature. Takes up to 40
  # ASCII characters in quotes, such as "[SPAM]", or null.
  subject_tag: null

scan:
  # A message with a longer body is scored on its beginning. Takes a whole number of MiB from 1
  # to 1024.
  limit_mib: 64

  # A message that takes more processor time than this is read more simply. Takes a number of
  # seconds above 0.
  timeout: 10

  # If scoring fails, pass the mail marked as unscored, or answer 451 so that the sender tries
  # again. With no model, mail always passes. Takes accept or tempfail.
  on_fault: accept

limits:
  # A worker with so many connections gives new ones a temporary failure. Takes a whole number,
  # 1 or more.
  connections: 10000

  # When the messages that a worker is receiving fill this much, the largest gets a temporary
  # failure, unless it is the only one. Takes a whole number of MiB, 1 or more.
  memory_mib: 256

log:
  # How the daemon writes each line of its log. Takes text or json.
  format: text

sharing:
  # For several hosts. The one that trains publishes each model to Valkey or Redis, and the
  # daemons of the others follow it. Takes publish, follow or null. A change needs a restart.
  role: null

  # The server. With rediss:// or valkeys://, it is reached over TLS. Takes a URL such as
  # rediss://USER@HOST:6379/0, with no password, or null.
  url: null

  # The file that holds its password. Takes a path or null.
  password_file: null

  # The PEM file of the authority that signed the server's certificate, or of that certificate
  # itself. With null, the system's authorities are trusted. Takes a path or null.
  ca_file: null

  # The PEM file of this host's client certificate. With TLS, the server asks for one unless it
  # has `tls-auth-clients no`. Takes a path or null.
  cert_file: null

  # The PEM file of that certificate's unencrypted key. With null, cert_file holds both. Takes a
  # path or null.
  key_file: null

  # The key under which the model lies there. Takes a name without blanks.
  key: spamd:model

training:
  # The kind of model that `spamd train` makes. naive-bayes is the textbook filter: it makes
  # more errors, and its probabilities are nearly always 0 or 1. Takes weighted or naive-bayes.
  classifier: weighted

  # Where users put spam: Junk folders with their subfolders, mboxes or IMAP folders. A whole
  # Maildir or IMAP account stands for its Junk folders. Paths may have wildcards. Takes a list
  # of paths, or of URLs such as imaps://USER@HOST/FOLDER, with no password.
  spam: []

  # Where users keep ham. A Maildir or an IMAP account stands for all its folders but Junk,
  # Trash, Drafts and Sent. Takes a list of paths, or of URLs such as imaps://USER@HOST/FOLDER,
  # with no password.
  ham: []

  # A shared folder or mailbox to which users drag spam, or forward it as an attachment. Takes a
  # list of paths, or of URLs such as imaps://USER@HOST/FOLDER, with no password.
  reports: []

  # The addresses that deliver to training.reports, besides the one that its path or login
  # names. Mail to them is never refused, and only trusted forwards are learnt. Takes a list of
  # up to 100 mail addresses.
  report_addresses: []

  # Forwards count if the sender logged in, or sent them from one of these networks. List your
  # own relays too: for a content filter, that is 127.0.0.1. Takes a list of IP addresses, or
  # networks by their first address, such as 192.0.2.0/24.
  report_networks: []

  # For a server that keeps no ham: the daemon spools a sample of the mail that it does not
  # flag, and what nobody reports within grace_days is learnt as ham. Takes true or false.
  collect: false

  # Mailboxes and folders not to learn from, with all below them. Shell-style wildcards work. An
  # address also covers what that user reports, and collected mail to them. Takes a list of
  # paths, IMAP URLs or mail addresses.
  exclude: []

  # Names that your users' Junk folders have, besides the common ones. Takes a list of folder
  # names, in quotes if they look like numbers.
  junk_names: []

  # Names that your users' Trash, Sent and Drafts folders have, besides the common ones. Nothing
  # is learnt from them. Takes a list of folder names, in quotes if they look like numbers.
  ignore_folders: []

  # How long mail must lie in an inbox, or in Junk by a filter's verdict, before it is learnt. A
  # user's correction never waits. Takes a number of days, 0 or more.
  grace_days: 3

  # A sample expires this long after it was first seen or last moved. Takes a number of days, 0
  # or more.
  max_age_days: 180

  # This many of the newest spam, and as many ham, do not expire, so that a quiet site keeps a
  # good model. It counts as min_samples at the least. Ham that its user has deleted expires all
  # the same. Takes a whole number, 0 or more.
  keep_newest: 1000

  # The most samples that a model is fitted to. The newest are kept. Takes a whole number from 2
  # to 10000000.
  max_samples: 100000

  # No model is published until there are this many spam and this many ham. Takes a whole
  # number, 1 or more.
  min_samples: 50

  # With sources or spamc.tell, `spamd status` fails once no run has brought the model up to
  # date for this long. Takes a number of hours above 0.
  stale_hours: 25

  # Headers that your own servers or an earlier filter add, besides the common ones that are
  # always ignored. Shell-style wildcards work. Takes a list of up to 200 header names, without
  # colons.
  ignore_headers: []

  # The same, for text that is put into subjects. Tags such as [SPAM] and ***SPAM*** are always
  # ignored. Takes a list of up to 50 texts, each in quotes.
  ignore_subject_tags: []

  # The name that your own server begins its Authentication-Results with. The topmost such
  # header then counts, for the score and for exempt.senders. Set this only if the server
  # removes forged copies, or adds its own to every message. Takes a host name or null.
  authserv_id: null

  imap:
    # The file that holds the password of the IMAP sources. In its name, {user} and {host} stand
    # for each source's own. Takes a path or null.
    password_file: null

    # In place of password_file: the file that holds an OAuth 2 access token, for XOAUTH2. It
    # takes {user} and {host} too. Takes a path or null.
    token_file: null

    # In place of token_file: the command that prints the token. It is split into words as a
    # shell would, then {user} and {host} are filled in, and it runs without a shell. Takes a
    # program with its arguments, as one text, or null.
    token_command: null

    # The PEM file of the authority that signed the server's certificate, or of that certificate
    # itself. With null, the system's authorities are trusted. Takes a path or null.
    ca_file: null

    # Give up on a server or token_command that is silent for this long. Takes a number of
    # seconds above 0.
    timeout: 60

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
