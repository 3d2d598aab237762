require ["fileinto", "mailbox"];
if header :matches "X-Spam-Verdict" "spam;*" {
    fileinto :create "Junk";
    stop;
}
