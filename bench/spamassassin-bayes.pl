# Print the Bayes probability of each file that standard input names. SpamAssassin's daemon rounds it.
use strict;
use Mail::SpamAssassin;

my ($rules, $site) = @ARGV;
my $filter = Mail::SpamAssassin->new(
    {rules_filename => $rules, site_rules_filename => $site, userprefs_filename => '/dev/null',
     dont_copy_prefs => 1, local_tests_only => 1});
while (my $path = <STDIN>) {
    chomp $path;
    open my $file, '<:raw', $path or die "$path: $!";
    my $mail = $filter->parse($file);
    my $status = $filter->check($mail);
    printf "%.17g\n", $status->{bayes_score} // 0.5;
    $status->finish;
    $mail->finish;
}
