require ["fileinto", "imap4flags", "mailbox"];
if header :matches "X-Spam-Verdict" "spam;*" {
    addflag "SpamdFiled";
    fileinto :create "Junk";
    stop;
}
