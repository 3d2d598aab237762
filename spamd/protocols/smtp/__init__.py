"""The parts of SMTP that aiosmtpd lacks, or does too slowly."""
