"""Writes small DDEX messages. A recording is (ISRC, title, file or None)."""

from xml.sax.saxutils import escape


def _message(root, version, body, sender, day):
    return (
        f'<?xml version="1.0"?><ern:{root} xmlns:ern="http://ddex.net/xml/ern/{version}"><MessageHeader>'
        f"<MessageSender><PartyId>{sender}</PartyId></MessageSender>"
        f"<MessageCreatedDateTime>2027-01-{day:02}T10:00:00Z</MessageCreatedDateTime></MessageHeader>"
        f"{body}</ern:{root}>"
    )


def ern38(recordings, ids="<ICPN>012345678905</ICPN>", sender="PADPIDA1", day=1, deals=""):
    def person(tag, name, role):
        return (
            f"<{tag}><PartyName><FullName>{name}</FullName></PartyName><{tag}Role>{role}</{tag}Role></{tag}>"
        )

    def technical(file, preview):
        return (
            f"<TechnicalSoundRecordingDetails><IsPreview>{preview}</IsPreview><File><FileName>{file}</FileName>"
            "<FilePath>resources/</FilePath></File></TechnicalSoundRecordingDetails>"
        )

    resources = "".join(
        f"<SoundRecording><SoundRecordingId><ISRC>{isrc}</ISRC></SoundRecordingId>"
        "<IndirectSoundRecordingId><ISWC>T0345246801</ISWC></IndirectSoundRecordingId>"
        f"<ReferenceTitle><TitleText>{escape(title)}</TitleText></ReferenceTitle><SoundRecordingDetailsByTerritory>"
        + person("DisplayArtist", "Zoë", "MainArtist")
        + person("ResourceContributor", "Pat Ross", "Producer")
        + person("IndirectResourceContributor", "Ann Lee", "Composer")
        + "<PLine><Year>1999</Year></PLine>"
        + (technical("clip.wav", "true") + technical(file, "false") if file else "")
        + "</SoundRecordingDetailsByTerritory></SoundRecording>"
        for isrc, title, file in recordings
    )
    releases = (
        "<Release><ReleaseId><ISRC>X</ISRC></ReleaseId><ReleaseType>TrackRelease</ReleaseType></Release>"
        f"<Release><ReleaseId>{ids}</ReleaseId><ReferenceTitle><TitleText>Tides</TitleText></ReferenceTitle></Release>"
    )
    body = f"<ResourceList>{resources}</ResourceList><ReleaseList>{releases}</ReleaseList>{deals}"
    return _message("NewReleaseMessage", 382, body, sender, day)


def ern43(recordings, ids="<ICPN>00012345678905</ICPN>", sender="PADPIDA1", day=1):
    parties = "".join(
        f"<Party><PartyReference>P{at}</PartyReference><PartyName><FullName>{name}</FullName></PartyName></Party>"
        for at, name in enumerate(("Zoë", "Ann Lee"))
    )
    resources = "".join(
        f"<SoundRecording><SoundRecordingEdition><ResourceId><ISRC>{isrc}</ISRC></ResourceId>"
        "<PLine><Year>1999</Year></PLine>"
        + f"<TechnicalDetails><DeliveryFile><File><URI>{file}</URI></File></DeliveryFile></TechnicalDetails>"
        * bool(file)
        + "</SoundRecordingEdition><WorkId><ISWC>T0345246801</ISWC></WorkId>"
        f"<DisplayTitleText>{escape(title)}</DisplayTitleText>"
        "<DisplayArtist><ArtistPartyReference>P0</ArtistPartyReference></DisplayArtist>"
        "<Contributor><ContributorPartyReference>P1</ContributorPartyReference><Role>Composer</Role></Contributor>"
        "</SoundRecording>"
        for isrc, title, file in recordings
    )
    release = f"<Release><ReleaseId>{ids}</ReleaseId><DisplayTitleText>Tides</DisplayTitleText></Release>"
    body = f"<PartyList>{parties}</PartyList><ResourceList>{resources}</ResourceList>"
    body += f"<ReleaseList>{release}</ReleaseList>"
    return _message("NewReleaseMessage", 43, body, sender, day)


def purge(ids="<ICPN>0012345678905</ICPN>", sender="PADPIDA1", day=9):
    body = f"<PurgedRelease><ReleaseId>{ids}</ReleaseId></PurgedRelease>"
    return _message("PurgeReleaseMessage", 382, body, sender, day)
