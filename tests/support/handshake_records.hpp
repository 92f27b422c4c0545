#pragma once

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>

#include <cstdint>
#include <memory>
#include <string>

#include "support/websocket_frames.hpp"

namespace test {

/// Seals a TLS 1.2 client's handshake records by hand, since OpenSSL does not let a test choose
/// where a message is cut. The keys follow RFC 5246, 6.3, and the records RFC 5288.
class HandshakeRecords {
 public:
  static constexpr const char* ciphers = "ECDHE+AES128+AESGCM";

  /// `client` has agreed on one of `ciphers`, and has sent nothing since.
  explicit HandshakeRecords(const SSL* client) {
    std::string secret(SSL_MAX_MASTER_KEY_LENGTH, '\0');
    std::string ours(SSL3_RANDOM_SIZE, '\0');
    std::string theirs = ours;
    SSL_SESSION_get_master_key(SSL_get_session(client), bytes(secret), secret.size());
    SSL_get_client_random(client, bytes(ours), ours.size());
    SSL_get_server_random(client, bytes(theirs), theirs.size());
    const auto sign = [&secret](std::string text) {
      std::string digest(32, '\0');
      HMAC(EVP_sha256(), secret.data(), SSL_MAX_MASTER_KEY_LENGTH, bytes(text), text.size(),
           bytes(digest), nullptr);
      return digest;
    };
    const std::string seed = "key expansion" + theirs + ours;
    key_ = sign(sign(seed) + seed).substr(0, 16);
    salt_ = sign(sign(sign(seed)) + seed).substr(0, 4);
  }

  [[nodiscard]] std::string seal(std::string text) {
    const std::string number = ws::big_endian(++records_, 8);
    const std::string type = "\x16\x03\x03";
    std::string nonce = salt_ + number;
    std::string header = number + type + ws::big_endian(text.size(), 2);
    std::string tag(EVP_GCM_TLS_TAG_LEN, '\0');
    const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> cipher(
        EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
    int size = 0;
    EVP_EncryptInit(cipher.get(), EVP_aes_128_gcm(), bytes(key_), bytes(nonce));
    EVP_EncryptUpdate(cipher.get(), nullptr, &size, bytes(header), static_cast<int>(header.size()));
    EVP_EncryptUpdate(cipher.get(), bytes(text), &size, bytes(text), static_cast<int>(text.size()));
    EVP_EncryptFinal_ex(cipher.get(), bytes(tag), &size);
    EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_AEAD_GET_TAG, EVP_GCM_TLS_TAG_LEN, tag.data());
    const std::string body = number + text + tag;
    return type + ws::big_endian(body.size(), 2) + body;
  }

 private:
  static unsigned char* bytes(std::string& text) {
    return reinterpret_cast<unsigned char*>(text.data());
  }

  std::string key_;
  std::string salt_;
  std::uint64_t records_ = 0;
};

}  // namespace test
